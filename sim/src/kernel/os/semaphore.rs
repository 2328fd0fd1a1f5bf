//! Counting semaphores. Waiters are served first come, first served.

use std::collections::VecDeque;

use super::call::Call;
use super::paths::KernelLine;
use super::placement::Waker;
use super::task::{TaskId, TaskState};
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::cpu::Cpu;

/// PostgreSQL pads each to 128 bytes.
const SEMAPHORES_PER_PAGE: usize = 32;

/// A counting semaphore, made by [`crate::Computer::semaphore`].
#[derive(Clone, Copy, Debug)]
pub struct Semaphore(pub(crate) u32);

#[derive(Default)]
pub(crate) struct SemaphoreState {
    pub count: u64,
    sleepers: VecDeque<TaskId>,
    /// There are so many that two semaphores seldom share one.
    futex_bucket: KernelLine,
}

impl Cpu {
    /// Takes one post, sleeping until there is one.
    #[inline(always)]
    pub fn wait(&self, semaphore: Semaphore, reason: Reason) -> impl Future<Output = ()> {
        self.step(move |cpu| cpu.kernel().start_wait(cpu.id, semaphore, reason), drop)
    }

    /// The same, but gives up after `timeout`.
    pub async fn wait_at_most(&self, semaphore: Semaphore, timeout: Time, reason: Reason) {
        self.enter_kernel().await;
        if !self.kernel().take_post(self.id, semaphore, reason) {
            self.kernel().set_alarm(self.id, timeout);
            self.suspend().await;
            self.kernel().semaphores[semaphore.0 as usize].sleepers.retain(|&id| id != self.id);
        }
    }

    /// Wakes the first sleeper, or leaves a post for the next to come.
    #[inline(always)]
    pub fn post(&self, semaphore: Semaphore) -> impl Future<Output = ()> {
        self.step(move |cpu| cpu.kernel().start_post(cpu.id, semaphore), drop)
    }
}

impl Kernel {
    #[inline(always)]
    fn start_wait(&mut self, id: TaskId, semaphore: Semaphore, reason: Reason) -> Option<u64> {
        self.start_call(id, Call::Wait(semaphore, reason), self.prices.system.syscall_ns)
    }

    #[inline(always)]
    fn start_post(&mut self, id: TaskId, semaphore: Semaphore) -> Option<u64> {
        self.start_call(id, Call::Post(semaphore), self.prices.system.syscall_ns)
    }

    #[inline(always)]
    pub(super) fn take_post(&mut self, id: TaskId, semaphore: Semaphore, reason: Reason) -> bool {
        let state = &mut self.semaphores[semaphore.0 as usize];
        if state.count > 0 {
            state.count -= 1;
            return true;
        }
        state.sleepers.push_back(id);
        // Its CPU moves on at once, but the next caller finds these lines here.
        self.visit_futex(id, semaphore);
        self.block(id, reason);
        false
    }

    #[inline(always)]
    pub(super) fn post(&mut self, id: TaskId, semaphore: Semaphore) {
        let state = &mut self.semaphores[semaphore.0 as usize];
        let Some(sleeper) = state.sleepers.pop_front() else {
            state.count += 1;
            return;
        };
        // Its timeout may have woken it already.
        if matches!(self.task(sleeper).state, TaskState::Asleep(_)) {
            if self.task(id).remote {
                return self.wake(sleeper, Waker::Interrupt);
            }
            let stall = self.visit_futex(id, semaphore);
            self.task_mut(id).spend(Reason::KERNEL, stall);
            self.work_in_kernel(id, self.prices.system.futex_ns);
            self.wake(sleeper, Waker::Process(id));
        }
    }

    /// A shared futex takes a reference on its page, and then its bucket's lock.
    #[inline(always)]
    fn visit_futex(&mut self, id: TaskId, Semaphore(number): Semaphore) -> Time {
        let (seat, number) = (self.task(id).seat, number as usize);
        let page = if self.has_huge_pages { 0 } else { number / SEMAPHORES_PER_PAGE };
        if page >= self.semaphore_pages.len() {
            self.semaphore_pages.resize(page + 1, KernelLine::default());
        }
        self.semaphore_pages[page].visit(
            seat,
            self.now,
            self.prices.system.lock_lines,
            &self.prices,
        ) + self.semaphores[number].futex_bucket.visit(
            seat,
            self.now,
            self.prices.system.lock_lines,
            &self.prices,
        )
    }
}
