//! Where a remote process's messages queue: for a CPU of its own machine, and at the server's card.

use super::socket::Socket;
use super::task::TaskId;
use crate::base::ledger::Reason;
use crate::base::random::mix;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;

/// Servers that each take one job at a time. With none, nothing waits.
#[derive(Default)]
pub(crate) struct Queues {
    free_at: Vec<Time>,
}

impl Queues {
    pub fn new(count: usize) -> Queues {
        Queues { free_at: vec![Time::ZERO; count] }
    }

    /// Returns how long the job waits. `key` picks its server.
    fn book(&mut self, key: u64, now: Time, span: Time) -> Time {
        let Some(place) = key.checked_rem(self.free_at.len() as u64) else { return Time::ZERO };
        let free_at = &mut self.free_at[place as usize];
        let wait = free_at.since(now);
        *free_at = now + wait + span;
        wait
    }
}

impl Computer {
    /// Has the [remote](crate::Placement::Remote) processes share so many CPUs. With 0, as at the
    /// start, each has its own.
    pub fn limit_remote_cpus(&self, count: usize) {
        self.kernel().remote_cpus = Queues::new(count);
    }
}

impl Kernel {
    /// Books a remote CPU for what the sender has done since its last message, and the card's queue
    /// for the interrupt. Returns how late the two make this message.
    pub(super) fn wait_to_reach_server(&mut self, sender: TaskId, socket: Socket) -> Time {
        let task = &mut self.tasks[sender.index()];
        let worked =
            Time((task.spent[Reason::CPU.index()] + task.spent[Reason::KERNEL.index()]) as u64);
        let turn = worked.since(std::mem::replace(&mut task.booked_remotely, worked));
        let for_cpu = self.remote_cpus.book(task.remote_number.into(), self.now, turn);
        let interrupt = Time::ns(self.prices.system.interrupt_ns * self.socket_loads[0].pace);
        for_cpu + self.card_queues.book(mix(self.seed, socket.0.into()), self.now, interrupt)
    }
}
