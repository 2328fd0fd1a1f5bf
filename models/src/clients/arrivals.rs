//! Transactions that arrive at a fixed rate, whether or not the server keeps up.

use pgcurve_sim::{Computer, Stream, Time};

/// A Poisson process, as under pgbench's `--rate`.
pub(super) struct Arrivals {
    mean_gap: Time,
    last: Time,
    random: Stream,
}

impl Arrivals {
    pub fn new(computer: &Computer, per_second: f64) -> Arrivals {
        let random = computer.stream("arrivals", 0);
        Arrivals { mean_gap: Time::seconds(1.0 / per_second), last: Time::ZERO, random }
    }

    /// It may lie in the past.
    pub fn next(&mut self) -> Time {
        self.last += self.mean_gap.scaled(self.random.exponential());
        self.last
    }
}
