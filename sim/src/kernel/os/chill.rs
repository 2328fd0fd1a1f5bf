//! A guest's core goes cold while it is idle, because the host gives it, or its other thread, to others.
//!
//! Its caches and its branch predictor fill again as it works. So a lightly loaded guest spends far
//! more CPU time on a short statement than a busy one does.

use super::pressure::Refill;
use super::task::TaskId;
use crate::base::time::Time;
use crate::kernel::Kernel;

/// The loss grows with the logarithm of the idle time, from about the first of these to the second.
const ONSET_US: f64 = 50.0;
const COMPLETE_US: f64 = 10_000.0;
/// So much work on the reference core meets most of the code that a short transaction runs.
pub(super) const WARMING_NS: f64 = 80_000.0;

impl Kernel {
    /// For a process that is about to get a CPU. It takes over what the last one there has left cold.
    pub(super) fn chill(&mut self, cpu: usize, id: TaskId, was_idle: bool) {
        let factor = self.prices.system.chill;
        if factor == 0.0 {
            return;
        }
        let last = self.cpus[cpu].last.map(|last| self.task(last));
        let left = last.filter(|it| usize::from(it.seat.cpu) == cpu).map(|it| it.chill);
        let idle_for = |cpu: usize| match self.cpus[cpu].current {
            None if was_idle => self.now - self.cpus[cpu].since,
            _ => Time::ZERO,
        };
        let idle_for = self.siblings(cpu as u16).map(idle_for).fold(idle_for(cpu), Time::min);
        let depth = |us: f64| libm::log1p(us.min(COMPLETE_US) / ONSET_US);
        let share = depth(idle_for.as_ns() / 1e3) / depth(COMPLETE_US);
        let fresh = Refill::over(WARMING_NS, factor * share / self.machine.costs.core_speed);
        self.task_mut(id).chill = fresh.or_greater(left.unwrap_or_default());
    }
}
