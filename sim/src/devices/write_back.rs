//! The kernel's write-back: dirty pages wait in its cache for the data disks, and writers wait
//! when there are too many.
//!
//! A run starts aged, with the dirty pages at their limit. Only the time in which the disks are
//! idle makes room under it, so no run can outlast its disks by filling the cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::storage::Device;
use crate::base::time::Time;
use crate::machine::Costs;

/// Linux's `vm.dirty_ratio`: the share of the memory that may be dirty.
const DIRTY_RATIO: f64 = 0.2;
/// Linux's `nr_requests`: the writes that wait in the disks' own queue, where reads wait behind them.
const QUEUED_MAX: usize = 128;
const PAGES_PER_GB: f64 = 131_072.0;

pub(crate) struct DataDisks {
    device: Device,
    read_us: f64,
    write_us: f64,
    /// The ends of the write-back's requests.
    under_way: BinaryHeap<Reverse<Time>>,
    /// Dirty pages that have no request yet.
    waiting: u64,
    /// When the disks would have done all their work, had they never been idle while pages were dirty.
    clear_at_s: f64,
    /// How long they take to write as many pages as may be dirty.
    limit_s: f64,
}

impl DataDisks {
    pub fn new(device: Device, costs: &Costs) -> DataDisks {
        let write_us = costs.disk_read_us * costs.disk_write_share;
        DataDisks {
            read_us: costs.disk_read_us,
            write_us,
            under_way: BinaryHeap::new(),
            waiting: 0,
            clear_at_s: 0.0,
            limit_s: DIRTY_RATIO * costs.ram_gb * PAGES_PER_GB * device.seconds_for(write_us),
            device,
        }
    }

    /// Returns when it will be done.
    pub fn read(&mut self, now: Time) -> Time {
        self.request(now, self.read_us)
    }

    /// The same for a write that passes the dirty pages by.
    pub fn write(&mut self, now: Time) -> Time {
        self.request(now, self.write_us)
    }

    fn request(&mut self, now: Time, mean_us: f64) -> Time {
        self.catch_up(now);
        self.owe(now, mean_us);
        self.device.submit(now, mean_us)
    }

    pub fn dirty_page(&mut self, now: Time) {
        self.catch_up(now);
        self.owe(now, self.write_us);
        if self.under_way.len() < self.requests_max() {
            self.under_way.push(Reverse(self.device.submit(now, self.write_us)));
        } else {
            self.waiting += 1;
        }
    }

    /// `balance_dirty_pages`: how long a writer must wait until the dirty pages are within their limit.
    pub fn pause(&self, now: Time) -> Time {
        let queue_s = self.requests_max() as f64 * self.device.seconds_for(self.write_us);
        Time::seconds((self.clear_at_s - queue_s - now.as_seconds()).max(0.0))
    }

    /// When the pages that are dirty now will have been written, if no reads come between.
    pub fn written_at(&mut self, now: Time) -> Time {
        self.catch_up(now);
        let requests_end = self.under_way.iter().map(|end| end.0).fold(now, Time::max);
        requests_end + Time::seconds(self.waiting as f64 * self.device.seconds_for(self.write_us))
    }

    pub fn busy_seconds(&mut self, now: Time) -> f64 {
        self.catch_up(now);
        self.device.busy_seconds(now)
    }

    /// With all that is still to be done.
    pub fn booked_seconds(&self) -> f64 {
        self.device.booked_seconds() + self.waiting as f64 * self.device.seconds_for(self.write_us)
    }

    fn requests_max(&self) -> usize {
        self.device.depth() + QUEUED_MAX
    }

    fn owe(&mut self, now: Time, mean_us: f64) {
        let with_none_dirty = now.as_seconds() - self.limit_s;
        self.clear_at_s = self.clear_at_s.max(with_none_dirty) + self.device.seconds_for(mean_us);
    }

    /// Each request that has ended by now was followed by one for a waiting page.
    fn catch_up(&mut self, now: Time) {
        while let Some(&Reverse(end)) = self.under_way.peek().filter(|first| first.0 <= now) {
            self.under_way.pop();
            if self.waiting > 0 {
                self.waiting -= 1;
                self.under_way.push(Reverse(self.device.submit(end, self.write_us)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::devices::storage::Storage;

    /// They write 1,000 pages a second.
    fn disks(ram_gb: f64) -> DataDisks {
        let costs = Costs { disk_depth: 2.0, disk_read_us: 4000.0, ram_gb, ..Costs::default() };
        Storage::new(&costs, 1).data
    }

    fn pause_after_burst(disks: &mut DataDisks, at_s: f64, pages: u32) -> f64 {
        (0..pages).for_each(|_| disks.dirty_page(Time::seconds(at_s)));
        disks.pause(Time::seconds(at_s)).as_seconds()
    }

    #[test]
    fn a_writer_that_never_stops_goes_at_the_pace_of_the_disks() {
        let (mut disks, mut now) = (disks(64.0), Time::ZERO);
        for _ in 0..20_000 {
            disks.dirty_page(now);
            now += disks.pause(now);
        }
        assert!((19.8..20.0).contains(&now.as_seconds()));
        assert!(disks.busy_seconds(now) > 0.99 * now.as_seconds());
    }

    #[test]
    fn idle_time_makes_room_for_a_burst_but_only_up_to_the_limit() {
        assert_eq!(pause_after_burst(&mut disks(1.0), 100.0, 26_000), 0.0);
        // A fifth of a gigabyte is 26,214 pages, and 130 more have a request.
        let pause = pause_after_burst(&mut disks(1.0), 100.0, 30_000);
        assert!((pause - 3.656).abs() < 0.001, "{pause}");
    }

    #[test]
    fn a_burst_is_written_in_the_time_that_its_pages_take() {
        let mut disks = disks(64.0);
        assert_eq!(disks.written_at(Time::seconds(100.0)), Time::seconds(100.0));
        pause_after_burst(&mut disks, 100.0, 3000);
        let written_s = disks.written_at(Time::seconds(101.0)).as_seconds();
        assert!((102.9..103.1).contains(&written_s), "{written_s}");
    }

    #[test]
    fn a_read_waits_behind_the_queue_and_not_behind_all_dirty_pages() {
        let mut disks = disks(64.0);
        pause_after_burst(&mut disks, 100.0, 30_000);
        let wait_s = disks.read(Time::seconds(101.0)).as_seconds() - 101.0;
        assert!((0.11..0.15).contains(&wait_s), "{wait_s}");
    }
}
