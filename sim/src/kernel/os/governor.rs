//! The clock of one CPU, after Linux's ondemand governor: it follows how busy the CPU has been.
//!
//! So a client and its backend run slowly on a CPU each, and at full speed once they share one.

use crate::base::time::Time;

/// The real governor samples every 10 ms or more, which is longer than many a run here.
const REMEMBERED_US: f64 = 1000.0;

pub(crate) struct Governor {
    busy_share: f64,
    pub slowdown: f64,
}

impl Default for Governor {
    fn default() -> Governor {
        Governor { busy_share: 1.0, slowdown: 1.0 }
    }
}

impl Governor {
    #[inline(always)]
    pub fn note(&mut self, span: Time, was_busy: bool, idle_clock: f64) {
        if idle_clock < 1.0 {
            let weight = span.as_ns() / (span.as_ns() + REMEMBERED_US * 1e3);
            self.busy_share += (f64::from(u8::from(was_busy)) - self.busy_share) * weight;
            self.slowdown = 1.0 / (idle_clock + (1.0 - idle_clock) * self.busy_share);
        }
    }
}
