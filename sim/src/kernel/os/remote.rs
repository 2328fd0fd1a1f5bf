//! The CPUs of the machine on which remote processes run.

use super::task::TaskId;
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;

/// With none, each remote process has a CPU of its own.
#[derive(Default)]
pub(crate) struct RemoteCpus {
    free_at: Vec<Time>,
    /// Turns are about equally long, so taking the CPUs in order takes the first that is free.
    next: usize,
}

impl Computer {
    /// Has the [remote](crate::Placement::Remote) processes share so many CPUs.
    pub fn limit_remote_cpus(&self, count: usize) {
        self.kernel().remote_cpus = RemoteCpus { free_at: vec![Time::ZERO; count], next: 0 };
    }
}

impl Kernel {
    /// Books a CPU for what a remote process has done since its last message. Returns how long it
    /// would have waited for one, by which this message is late.
    pub(super) fn wait_for_remote_cpu(&mut self, id: TaskId) -> Time {
        let (task, cpus) = (&mut self.tasks[id.index()], &mut self.remote_cpus);
        let Some(free_at) = cpus.free_at.get_mut(cpus.next) else { return Time::ZERO };
        let worked =
            Time((task.spent[Reason::CPU.index()] + task.spent[Reason::KERNEL.index()]) as u64);
        let turn = worked.since(std::mem::replace(&mut task.booked_remotely, worked));
        *free_at = self.now.max(*free_at + turn);
        let wait = *free_at - self.now;
        cpus.next = (cpus.next + 1) % cpus.free_at.len();
        wait
    }
}
