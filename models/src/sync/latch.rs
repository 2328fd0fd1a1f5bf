//! A latch: any number of wishes to wake one process, of which only the first costs a system call.

use pgcurve_sim::{Computer, Reason, Semaphore, Time, Word};

use crate::process::Process;

#[derive(Clone, Copy)]
pub(crate) struct Latch {
    semaphore: Semaphore,
    is_set: Word,
}

impl Latch {
    pub fn new(computer: &Computer, name: &'static str) -> Latch {
        Latch { semaphore: computer.semaphore(0), is_set: computer.padded_word(name) }
    }

    pub async fn set(self, me: &Process) {
        if me.load(self.is_set).await == 0 && me.swap(self.is_set, 1).await == 0 {
            me.post(self.semaphore).await;
        }
    }

    /// Sleeps until it is set or the time is up, and resets it.
    pub async fn wait(self, me: &Process, at_most: Time, reason: Reason) {
        me.wait_at_most(self.semaphore, at_most, reason).await;
        me.store(self.is_set, 0).await;
    }
}
