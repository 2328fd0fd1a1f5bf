//! Storage: first-come, first-served queues with a service time and a depth.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::write_back::DataDisks;
use crate::base::random::Stream;
use crate::base::time::Time;
use crate::machine::Costs;

/// A service time strays from its mean by up to this share, evenly either way.
const SERVICE_SPREAD: f64 = 0.5;

/// Linux's block throttle hands out its allowance in slices of this length.
const THROTTLE_SLICE_S: f64 = 0.1;

/// A request to one of the machine's two devices.
#[derive(Clone, Copy, Debug)]
pub enum Io {
    /// One page from the data disks.
    Read,
    /// One page to the data disks.
    Write,
    /// Appends this many bytes to the log device, and makes them durable.
    Flush(u64),
}

/// How long each resource has been busy, divided by how many of it there are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BusySeconds {
    /// The CPUs.
    pub cpus: f64,
    /// The data disks.
    pub data_disks: f64,
    /// The same, with the requests and the dirty pages that still wait for them.
    pub data_disks_booked: f64,
    /// The log device.
    pub log_device: f64,
}

pub(crate) struct Device {
    /// When each of its servers falls free.
    free_at: BinaryHeap<Reverse<Time>>,
    booked_seconds: f64,
    random: Stream,
}

/// Lets requests through at full speed until a slice's allowance is used up.
#[derive(Default)]
pub(crate) struct Throttle {
    slice_start: Time,
    used: f64,
    /// The time whose allowance has been used.
    pub spent_s: f64,
}

impl Throttle {
    /// When a request may start.
    pub fn admit(&mut self, now: Time, per_second: f64) -> Time {
        if per_second == 0.0 {
            return now;
        }
        let allowance = (per_second * THROTTLE_SLICE_S).ceil();
        let slice_end = self.slice_start + Time::seconds(allowance / per_second);
        if now >= slice_end || self.used == allowance {
            (self.slice_start, self.used) = (now.max(slice_end), 0.0);
        }
        self.used += 1.0;
        self.spent_s += 1.0 / per_second;
        now.max(self.slice_start)
    }
}

pub(crate) struct Storage {
    pub data: DataDisks,
    pub log: Device,
    pub log_throttle: Throttle,
}

impl Storage {
    pub fn new(costs: &Costs, seed: u64) -> Storage {
        let device = |depth: usize, index: u64| Device {
            free_at: std::iter::repeat_n(Reverse(Time::ZERO), depth).collect(),
            booked_seconds: 0.0,
            random: Stream::new(seed, "storage", index),
        };
        Storage {
            data: DataDisks::new(device(costs.disk_depth as usize, 0), costs),
            log: device(1, 1),
            log_throttle: Throttle::default(),
        }
    }
}

impl Device {
    pub fn submit(&mut self, now: Time, mean_us: f64) -> Time {
        let service =
            Time::us(mean_us * (1.0 + SERVICE_SPREAD * (2.0 * self.random.uniform() - 1.0)));
        let done = self.free_at.pop().map_or(now, |first| first.0.max(now)) + service;
        self.free_at.push(Reverse(done));
        self.booked_seconds += service.as_seconds();
        done
    }

    pub fn depth(&self) -> usize {
        self.free_at.len()
    }

    /// The time of the whole device that a request takes up.
    pub fn seconds_for(&self, mean_us: f64) -> f64 {
        mean_us / 1e6 / self.depth() as f64
    }

    pub fn booked_seconds(&self) -> f64 {
        self.booked_seconds / self.depth() as f64
    }

    pub fn busy_seconds(&self, now: Time) -> f64 {
        let backlog: f64 =
            self.free_at.iter().map(|free_at| free_at.0.since(now).as_seconds()).sum();
        (self.booked_seconds - backlog) / self.depth() as f64
    }
}
