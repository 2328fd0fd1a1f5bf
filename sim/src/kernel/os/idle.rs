//! Idle states, after Linux's menu governor.
//!
//! A CPU picks its state when it falls idle, by how long it has lately been idle for. So a short
//! sleep on a lock ends slowly on a CPU that mostly waits for disks or clients.

use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::machine::SystemPrices;

/// The governor looks at about so many idle spans.
const SPANS_REMEMBERED: u64 = 8;

impl Kernel {
    /// Ends a CPU's idle span. Returns the time that it needs to wake, and whether its core's
    /// caches are empty.
    pub(super) fn leave_idle(&mut self, cpu: usize) -> (Time, bool) {
        let SystemPrices { tick, idle_states, light_idle_exit, flush_residency, .. } =
            self.prices.system;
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
        let worthwhile = idle_states.into_iter().filter(|&(residency, _)| core_idle > residency);
        let exit = worthwhile.map(|(_, exit)| exit).fold(light_idle_exit, Time::max);
        let queue = &mut self.cpus[cpu];
        queue.governor.note(self.now - queue.since, false, self.prices.system.idle_clock);
        let span = (self.now - queue.since).min(tick);
        queue.typical_idle =
            Time((queue.typical_idle.0 * (SPANS_REMEMBERED - 1) + span.0) / SPANS_REMEMBERED);
        (exit, core_idle > flush_residency)
    }
}
