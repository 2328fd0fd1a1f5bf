//! Counting semaphores. Waiters are served first come, first served.

use std::collections::VecDeque;

use super::{TaskId, TaskState, Waker};
use crate::cpu::Cpu;
use crate::ledger::Reason;
use crate::time::Time;

/// A counting semaphore, made by [`crate::Computer::semaphore`].
#[derive(Clone, Copy, Debug)]
pub struct Semaphore(pub(crate) u32);

#[derive(Default)]
pub(crate) struct SemaphoreState {
    pub count: u64,
    sleepers: VecDeque<TaskId>,
}

impl Cpu {
    /// Takes one post, sleeping until there is one.
    pub async fn wait(&self, semaphore: Semaphore, reason: Reason) {
        self.take_post(semaphore, reason, None).await;
    }

    /// The same, but gives up after `timeout`.
    pub async fn wait_at_most(&self, semaphore: Semaphore, timeout: Time, reason: Reason) {
        self.take_post(semaphore, reason, Some(timeout)).await;
        self.kernel().semaphores[semaphore.0 as usize].sleepers.retain(|&id| id != self.id);
    }

    async fn take_post(&self, semaphore: Semaphore, reason: Reason, timeout: Option<Time>) {
        self.system_call(|costs| costs.syscall_ns).await;
        {
            let mut kernel = self.kernel();
            let state = &mut kernel.semaphores[semaphore.0 as usize];
            if state.count > 0 {
                state.count -= 1;
                return;
            }
            state.sleepers.push_back(self.id);
            kernel.block(self.id, reason);
            if let Some(timeout) = timeout {
                kernel.set_alarm(self.id, timeout);
            }
        }
        self.suspend().await;
    }

    /// Wakes the first sleeper, or leaves a post for the next to come.
    pub async fn post(&self, semaphore: Semaphore) {
        self.system_call(|costs| costs.syscall_ns).await;
        let mut kernel = self.kernel();
        let state = &mut kernel.semaphores[semaphore.0 as usize];
        let Some(sleeper) = state.sleepers.pop_front() else {
            state.count += 1;
            return;
        };
        if !matches!(kernel.task(sleeper).state, TaskState::Asleep(_)) {
            // Its timeout has woken it already.
            return;
        }
        let remote = kernel.task(self.id).remote;
        kernel.wake(sleeper, if remote { Waker::Interrupt } else { Waker::Process(self.id) });
        let cost_ns = kernel.machine.costs.wake_call_ns;
        kernel.work(self.id, Reason::KERNEL, cost_ns);
    }
}
