//! Requests to the devices.

use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::devices::storage::{BusySeconds, Io, Storage};
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;

impl Kernel {
    /// Queues a request, and returns when it will be done.
    fn submit(&mut self, io: Io) -> Time {
        let (costs, Storage { data, log, log_throttle }) = (&self.machine.costs, &mut self.storage);
        match io {
            Io::Read => data.read(self.now),
            Io::Write => data.write(self.now),
            Io::Flush(bytes) => {
                let ready =
                    if costs.log_behind_data > 0.0 { data.written_at(self.now) } else { self.now };
                let start = log_throttle.admit(ready, costs.log_iops);
                log.submit(start, costs.log_flush_us + bytes as f64 / costs.log_mb_per_s)
            }
        }
    }
}

impl Cpu {
    /// Sleeps until a request is done.
    pub async fn perform(&self, io: Io, reason: Reason) {
        let cost_ns = self.kernel().prices.system.io_call_ns;
        self.kernel().work_in_kernel(self.id, cost_ns);
        self.turn().await;
        let done = self.kernel().submit(io);
        self.sleep(done.since(self.now()), reason).await;
    }
}

impl Computer {
    /// Leaves a page in the kernel's cache, to be written to the data disks.
    pub fn dirty_page(&self) {
        let kernel = &mut *self.kernel();
        kernel.storage.data.dirty_page(kernel.now);
    }

    /// For how long the kernel would hold up a process that writes, because too many pages are dirty.
    pub fn write_pause(&self) -> Time {
        let kernel = self.kernel();
        kernel.storage.data.pause(kernel.now)
    }

    /// How busy the resources have been so far.
    pub fn busy_seconds(&self) -> BusySeconds {
        let kernel = &mut *self.kernel();
        let cpus: f64 = kernel.cpus.iter().map(|cpu| cpu.busy_time(kernel.now).as_seconds()).sum();
        BusySeconds {
            cpus: cpus / kernel.machine.topology.online_cpus() as f64,
            data_disks: kernel.storage.data.busy_seconds(kernel.now),
            data_disks_booked: kernel.storage.data.booked_seconds(),
            log_device: kernel
                .storage
                .log
                .busy_seconds(kernel.now)
                .max(kernel.storage.log_throttle.spent_s),
        }
    }
}
