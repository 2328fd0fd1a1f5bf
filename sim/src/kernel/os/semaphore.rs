//! Counting semaphores. Waiters are served first come, first served.

use std::collections::VecDeque;

use super::call::Call;
use super::paths::KernelLine;
use super::placement::Waker;
use super::task::{TaskId, TaskState};
use crate::base::ledger::Reason;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::computer::Computer;
use crate::kernel::cpu::Cpu;

/// PostgreSQL pads each to 128 bytes.
const SEMAPHORES_PER_PAGE: usize = 32;
/// PostgreSQL's sets of System V semaphores.
const SEMAPHORES_PER_SET: usize = 16;

/// A counting semaphore, made by [`crate::Computer::semaphore`].
#[derive(Clone, Copy, Debug)]
pub struct Semaphore(pub(crate) u32);

#[derive(Default)]
pub(crate) struct SemaphoreState {
    pub count: u64,
    sleepers: VecDeque<TaskId>,
    /// Of a futex it is the bucket's, and there are so many that two seldom share one.
    lock: KernelLine,
}

impl Computer {
    /// Its semaphores are those of System V, and not futexes.
    pub fn use_system_v_semaphores(&self) {
        self.kernel().has_system_v_semaphores = true;
    }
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

    /// Ends the first wait as a signal does, with no work on the semaphore. It must be the process's turn.
    pub fn interrupt_wait(&self, Semaphore(number): Semaphore) {
        let sleeper = self.kernel().semaphores[number as usize].sleepers.pop_front();
        match sleeper {
            Some(sleeper) => self.rouse(sleeper),
            None => self.kernel().semaphores[number as usize].count += 1,
        }
    }
}

impl Kernel {
    #[inline(always)]
    fn start_wait(&mut self, id: TaskId, semaphore: Semaphore, reason: Reason) -> Option<u64> {
        let system = &self.prices.system;
        let semop_ns = if self.has_system_v_semaphores { system.semop_ns } else { 0.0 };
        self.start_call(id, Call::Wait(semaphore, reason), system.syscall_ns + semop_ns)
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
        self.visit_lines_of(id, semaphore);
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
            let stall = self.visit_lines_of(id, semaphore);
            self.task_mut(id).spend(Reason::KERNEL, stall);
            let system = &self.prices.system;
            let own_ns =
                if self.has_system_v_semaphores { system.semop_ns } else { system.futex_ns };
            self.work_in_kernel(id, own_ns);
            self.wake(sleeper, Waker::Process(id));
            if self.has_system_v_semaphores && self.prices.system.locks_semaphore_sets {
                let (set, woken_at) = (self.group_of(semaphore), self.task(id).clock);
                self.semaphore_groups[set].keep_until(woken_at);
            }
        }
    }

    /// Its set, or the page of its futex.
    #[inline(always)]
    fn group_of(&self, Semaphore(number): Semaphore) -> usize {
        match (self.has_system_v_semaphores, self.has_huge_pages) {
            (true, _) => number as usize / SEMAPHORES_PER_SET,
            (false, false) => number as usize / SEMAPHORES_PER_PAGE,
            (false, true) => 0,
        }
    }

    /// A call writes to what the whole group has in common, and then takes the semaphore's own lock.
    #[inline(always)]
    fn visit_lines_of(&mut self, id: TaskId, semaphore: Semaphore) -> Time {
        let (seat, group) = (self.task(id).seat, self.group_of(semaphore));
        if group >= self.semaphore_groups.len() {
            self.semaphore_groups.resize(group + 1, KernelLine::default());
        }
        let (now, prices) = (self.now, &self.prices);
        let visit = |line: &mut KernelLine| line.visit(seat, now, prices.system.lock_lines, prices);
        visit(&mut self.semaphore_groups[group])
            + visit(&mut self.semaphores[semaphore.0 as usize].lock)
    }
}
