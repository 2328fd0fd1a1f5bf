//! Storage: first-come, first-served queues with a service time and a depth.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::computer::Computer;
use crate::cpu::Cpu;
use crate::kernel::Kernel;
use crate::ledger::Reason;
use crate::machine::Costs;
use crate::random::Stream;
use crate::time::Time;

/// A service time strays from its mean by up to this share, evenly either way.
const SERVICE_SPREAD: f64 = 0.5;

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
    /// The log device.
    pub log_device: f64,
}

struct Device {
    /// When each of its servers falls free.
    free_at: BinaryHeap<Reverse<Time>>,
    booked_seconds: f64,
    random: Stream,
}

pub(crate) struct Storage {
    data: Device,
    log: Device,
}

impl Storage {
    pub fn new(costs: &Costs, seed: u64) -> Storage {
        let device = |depth: usize, index: u64| Device {
            free_at: std::iter::repeat_n(Reverse(Time::ZERO), depth).collect(),
            booked_seconds: 0.0,
            random: Stream::new(seed, "storage", index),
        };
        Storage { data: device(costs.disk_depth as usize, 0), log: device(1, 1) }
    }
}

impl Device {
    fn submit(&mut self, now: Time, mean_us: f64) -> Time {
        let service =
            Time::us(mean_us * (1.0 + SERVICE_SPREAD * (2.0 * self.random.uniform() - 1.0)));
        let done = self.free_at.pop().map_or(now, |first| first.0.max(now)) + service;
        self.free_at.push(Reverse(done));
        self.booked_seconds += service.as_seconds();
        done
    }

    fn busy_seconds(&self, now: Time) -> f64 {
        let backlog: f64 =
            self.free_at.iter().map(|free_at| free_at.0.since(now).as_seconds()).sum();
        (self.booked_seconds - backlog) / self.free_at.len() as f64
    }
}

impl Kernel {
    /// Queues a request, and returns when it will be done.
    fn submit(&mut self, io: Io) -> Time {
        let (costs, Storage { data, log }) = (&self.machine.costs, &mut self.storage);
        match io {
            Io::Read => data.submit(self.now, costs.disk_read_us),
            Io::Write => data.submit(self.now, costs.disk_read_us * costs.disk_write_share),
            Io::Flush(bytes) => {
                log.submit(self.now, costs.log_flush_us + bytes as f64 / costs.log_mb_per_s)
            }
        }
    }
}

impl Cpu {
    /// Sleeps until a request is done.
    pub async fn perform(&self, io: Io, reason: Reason) {
        let cost_ns = self.kernel().machine.costs.io_call_us * 1e3;
        self.kernel().work_in_kernel(self.id, cost_ns);
        self.turn().await;
        let done = self.kernel().submit(io);
        self.sleep(done.since(self.now()), reason).await;
    }
}

impl Computer {
    /// Queues a request that nobody waits for, as the kernel's write-back does.
    pub fn submit(&self, io: Io) {
        self.kernel().submit(io);
    }

    /// How busy the resources have been so far.
    pub fn busy_seconds(&self) -> BusySeconds {
        let kernel = self.kernel();
        let cpus: f64 = kernel.cpus.iter().map(|cpu| cpu.busy_time(kernel.now).as_seconds()).sum();
        BusySeconds {
            cpus: cpus / kernel.machine.topology.online_counts()[2] as f64,
            data_disks: kernel.storage.data.busy_seconds(kernel.now),
            log_device: kernel.storage.log.busy_seconds(kernel.now),
        }
    }
}
