//! The time that each statement of the workload has taken, waits included.

use std::cell::Cell;

use pgcurve_sim::Time;

use crate::workload::Workload;

pub(crate) struct Timings {
    /// For each transaction: its statements, and then its end.
    spent: Vec<Vec<Cell<f64>>>,
    /// From a reply to the next statement of its block: the seconds, and their count.
    gaps: Cell<(f64, f64)>,
}

impl Timings {
    pub fn new(workload: &Workload) -> Timings {
        let slots = workload.transactions.iter().map(|it| it.statements.len() + 1);
        Timings {
            spent: slots.map(|count| vec![Cell::new(0.0); count]).collect(),
            gaps: Cell::default(),
        }
    }

    pub fn add(&self, transaction: usize, statement: usize, time: Time) {
        self.spent[transaction][statement].update(|seconds| seconds + time.as_seconds());
    }

    pub fn add_gap(&self, time: Time) {
        self.gaps.update(|(seconds, count)| (seconds + time.as_seconds(), count + 1.0));
    }

    /// Their mean since the last call.
    pub fn take_gap(&self) -> Option<f64> {
        let (seconds, count) = self.gaps.take();
        (count > 0.0).then_some(seconds / count)
    }

    /// The seconds since the last call.
    pub fn take(&self) -> Vec<f64> {
        self.spent.iter().flatten().map(Cell::take).collect()
    }
}
