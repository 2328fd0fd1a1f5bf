//! Idle states, after Linux's menu governor.
//!
//! A CPU picks its state when it falls idle, by how long it has lately been idle for. So a short
//! sleep on a lock ends slowly on a CPU that mostly waits for disks or clients.

use crate::base::time::Time;
use crate::kernel::Kernel;

/// The governor looks at about so many idle spans.
const SPANS_REMEMBERED: u64 = 8;

impl Kernel {
    /// Ends a CPU's idle span, and returns the time that it needs to wake.
    pub(super) fn leave_idle(&mut self, cpu: usize) -> Time {
        let costs = &self.machine.costs;
        let tick = Time::ms(costs.tick_ms);
        let expected_idle = |cpu: usize| {
            let queue = &self.cpus[cpu];
            match (queue.current, self.now - queue.since) {
                (Some(_), _) => Time::ZERO,
                // A tick gives the governor the chance to think again.
                (None, idle_for) if idle_for > tick => idle_for,
                (None, _) => queue.typical_idle,
            }
        };
        // A core is only as deep as its shallowest thread.
        let core_idle =
            self.siblings(cpu as u16).map(expected_idle).fold(expected_idle(cpu), Time::min);
        let states = [
            (costs.idle_residency_us, costs.idle_exit_us),
            (costs.deep_idle_residency_us, costs.deep_idle_exit_us),
        ];
        let worthwhile = states.into_iter().filter(|state| core_idle > Time::us(state.0));
        let exit =
            Time::us(worthwhile.map(|state| state.1).fold(costs.light_idle_exit_us, f64::max));
        let queue = &mut self.cpus[cpu];
        let span = (self.now - queue.since).min(tick);
        queue.typical_idle =
            Time((queue.typical_idle.0 * (SPANS_REMEMBERED - 1) + span.0) / SPANS_REMEMBERED);
        exit
    }
}
