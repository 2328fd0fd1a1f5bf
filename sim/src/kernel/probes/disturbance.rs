//! Random stalls and preemptions, which drive algorithms into their rare interleavings.

use crate::base::ledger::Reason;
use crate::base::random::{Stream, mix};
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::kernel::os::task::TaskId;
use crate::memory::layout::Word;

/// Stalls range from a slow cache miss to a lost time slice, evenly on a logarithmic scale.
const SHORTEST_NS: f64 = 100.0;

/// A race that needs several stalls in one spot is rare if stalls fall evenly, so each seed singles
/// out a few fields.
const FIELDS_PER_SINGLED_OUT: u64 = 6;
const SINGLED_OUT_BOOST: f64 = 50.0;

pub(crate) struct Disturbance {
    pub random: Stream,
    pub probability: f64,
    pub longest: Time,
}

impl Kernel {
    /// May hold the process back just before an access.
    #[cold]
    pub(crate) fn disturb(&mut self, id: TaskId, word: Word) {
        let Some(disturbance) = &mut self.disturbance else { return };
        let field = self.layout.field_of(word).bytes();
        let is_singled_out = field.fold(self.seed, |hash, byte| mix(hash, byte.into()))
            % FIELDS_PER_SINGLED_OUT
            == 0;
        let boost = if is_singled_out { SINGLED_OUT_BOOST } else { 1.0 };
        if disturbance.random.chance((disturbance.probability * boost).min(0.5)) {
            let ratio = disturbance.longest.as_ns() / SHORTEST_NS;
            let stall_ns = SHORTEST_NS * libm::pow(ratio, disturbance.random.uniform());
            self.advance(id, Reason::RUN_QUEUE, Time::ns(stall_ns));
        }
    }
}
