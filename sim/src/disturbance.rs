//! Random stalls and preemptions, which drive algorithms into their rare interleavings.

use crate::kernel::Kernel;
use crate::ledger::Reason;
use crate::os::TaskId;
use crate::random::Stream;
use crate::time::Time;

/// Stalls range from a slow cache miss to a lost time slice, evenly on a logarithmic scale.
const SHORTEST_NS: f64 = 100.0;

pub(crate) struct Disturbance {
    pub random: Stream,
    pub probability: f64,
    pub longest: Time,
}

impl Kernel {
    /// May hold the process back just before an access.
    #[cold]
    pub(crate) fn disturb(&mut self, id: TaskId) {
        let Some(disturbance) = &mut self.disturbance else { return };
        if disturbance.random.chance(disturbance.probability) {
            let ratio = disturbance.longest.as_ns() / SHORTEST_NS;
            let stall_ns = SHORTEST_NS * libm::pow(ratio, disturbance.random.uniform());
            self.advance(id, Reason::RUN_QUEUE, Time::ns(stall_ns));
        }
    }
}
