//! Transactions that arrive at a fixed rate, whether or not the server keeps up.

use pgcurve_sim::{Computer, Stream, Time};

use crate::workload::past::Backlog;

const LATENESS_MAX_S: f64 = 1e6;

/// A Poisson process, as under pgbench's `--rate`.
pub(super) struct Arrivals {
    mean_gap: Time,
    /// The backlog may have come at another rate.
    early_gap: Time,
    last: Time,
    /// How far the server is behind at the start.
    head_start: Time,
    random: Stream,
}

impl Arrivals {
    pub fn new(computer: &Computer, group: u64, per_second: f64, backlog: Backlog) -> Arrivals {
        let oldest_s = backlog.oldest_s.min(LATENESS_MAX_S);
        Arrivals {
            mean_gap: Time::seconds(1.0 / per_second),
            early_gap: Time::seconds(backlog.oldest_s / backlog.count.max(1.0)),
            last: Time::ZERO,
            head_start: Time::seconds(oldest_s),
            random: computer.stream("arrivals", group),
        }
    }

    /// When the next is due, which may lie in the past, and by how much that is before the run.
    pub fn next(&mut self) -> (Time, Time) {
        let gap = if self.last < self.head_start { self.early_gap } else { self.mean_gap };
        self.last += gap.scaled(self.random.exponential());
        (self.last.since(self.head_start), self.head_start.since(self.last))
    }
}
