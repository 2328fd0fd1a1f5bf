//! Idle states, after Linux's governors.
//!
//! A CPU picks its state when it falls idle, by how long most of its last idle spans were. So a short
//! sleep on a lock ends slowly on a CPU that mostly waits for disks or clients, and one long wait
//! among short ones changes nothing.

use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::machine::SystemPrices;

/// For each residency, a bit for each of the last eight idle spans: whether that was longer.
#[derive(Clone, Copy, Default)]
pub(super) struct IdleHistory([u8; 3]);

impl Kernel {
    /// Ends a CPU's idle span. Returns the time that it needs to wake, and whether its core's
    /// caches are empty.
    pub(super) fn leave_idle(&mut self, cpu: usize) -> (Time, bool) {
        let SystemPrices {
            tick,
            idle_states: [middle, deep],
            light_idle_exit,
            flush_residency,
            ..
        } = self.prices.system;
        let residencies = [middle.0, deep.0, flush_residency];
        let reached = |cpu: usize| {
            let queue = &self.cpus[cpu];
            match (queue.current, self.now - queue.since) {
                (Some(_), _) => [false; 3],
                // A tick gives the governor the chance to think again.
                (None, idle_for) if idle_for > tick => residencies.map(|least| idle_for > least),
                (None, _) => queue.idle_history.0.map(|spans| spans.count_ones() >= u8::BITS / 2),
            }
        };
        // A core is only as deep as its shallowest thread.
        let [is_middle, is_deep, is_flushed] = (self.siblings(cpu as u16).map(reached))
            .fold(reached(cpu), |a, b| [a[0] & b[0], a[1] & b[1], a[2] & b[2]]);
        let exit =
            (light_idle_exit.max(middle.1 * u64::from(is_middle))).max(deep.1 * u64::from(is_deep));
        let queue = &mut self.cpus[cpu];
        let span = self.now - queue.since;
        queue.governor.note(span, false, self.prices.system.idle_clock);
        for (spans, least) in queue.idle_history.0.iter_mut().zip(residencies) {
            *spans = *spans << 1 | u8::from(span > least);
        }
        (exit, is_flushed)
    }
}
