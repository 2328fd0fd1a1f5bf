//! Counts finished transactions and their response times, and ends a phase of the run.

use std::cell::{Cell, RefCell};

use hdrhistogram::Histogram;
use pgcurve_sim::{Computer, Time};

use super::settling::Batches;
use crate::workload::connection::{Ending, Job};

const SIGNIFICANT_DIGITS: u8 = 3;
/// About the accesses of a transaction that meets no other, which the simulator does not count.
const UNCOUNTED_STEPS: u64 = 2000;
/// Well short of the clock's range.
pub(crate) const DAYS_MAX: f64 = 50.0;

pub(crate) fn is_too_late(computer: &Computer) -> bool {
    computer.now().as_seconds() > DAYS_MAX * 86_400.0
}

/// How many transactions of some kind finished, and how long they took.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Responses {
    /// Finished transactions.
    pub count: u64,
    /// Those of them that were meant to roll back.
    pub rollbacks: u64,
    /// Transactions lost to a deadlock or a serialization failure. They are not in `count`.
    pub failures: u64,
    /// The mean response time.
    pub mean_ms: f64,
    /// The median.
    pub p50_ms: f64,
    /// The 90th percentile.
    pub p90_ms: f64,
    /// The 99th percentile.
    pub p99_ms: f64,
}

#[derive(Clone)]
struct Tally {
    histogram_ns: Histogram<u64>,
    total_ns: f64,
    rollbacks: u64,
    failures: u64,
}

/// It halts the computer when a phase has its transactions.
pub struct Meter {
    /// One for each kind of transaction, and a last one for all.
    tallies: RefCell<Vec<Tally>>,
    batches: RefCell<Batches>,
    left: Cell<u64>,
    /// Of the simulator. A phase also ends with the first transaction after they are spent.
    steps_left: Cell<u64>,
    /// The steps that have been taken, and those that `steps_max` allows, over several phases.
    budget: Cell<(u64, u64)>,
    /// By kind. The others run beside them, and count only for themselves.
    is_measured: Vec<bool>,
}

impl Meter {
    /// With an entry for each kind of transaction.
    pub fn new(is_measured: Vec<bool>) -> Meter {
        let kinds = is_measured.len();
        let histogram_ns = Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is valid");
        Meter {
            tallies: RefCell::new(vec![
                Tally {
                    histogram_ns,
                    total_ns: 0.0,
                    rollbacks: 0,
                    failures: 0
                };
                kinds + 1
            ]),
            batches: RefCell::new(Batches::starting_at(Time::ZERO)),
            left: Cell::new(0),
            steps_left: Cell::new(u64::MAX),
            budget: Cell::new((0, u64::MAX)),
            is_measured,
        }
    }

    /// Halts the computer after this many more transactions, or with 0 never.
    pub fn halt_after(&self, transactions: u64) {
        self.left.set(transactions);
    }

    pub(crate) fn allow_steps(&self, steps: u64) {
        self.steps_left.set(steps);
    }

    pub(crate) fn set_budget(&self, steps: u64) {
        self.budget.set((0, steps));
    }

    /// Whether the budget allows as many steps again.
    pub(crate) fn can_double(&self) -> bool {
        let (taken, allowed) = self.budget.get();
        taken <= allowed / 2
    }

    pub(crate) fn is_out_of_steps(&self) -> bool {
        let (taken, allowed) = self.budget.get();
        self.steps_left.get() == 0 || taken > allowed
    }

    /// The measured transactions that have finished.
    pub fn count(&self) -> u64 {
        self.tallies.borrow().last().map_or(0, |all| all.histogram_ns.len())
    }

    /// Those that failed count too.
    pub(crate) fn attempts(&self) -> u64 {
        self.count() + self.tallies.borrow().last().map_or(0, |all| all.failures)
    }

    /// The fewest attempts of any kind that is not measured, if there is one.
    pub(crate) fn fewest_beside(&self) -> Option<u64> {
        let tallies = self.tallies.borrow();
        let beside = tallies.iter().zip(&self.is_measured).filter(|kind| !kind.1);
        beside.map(|(tally, _)| tally.histogram_ns.len() + tally.failures).min()
    }

    /// How well their rate is known: 0.05 is 5% either way.
    pub fn precision(&self) -> f64 {
        self.batches.borrow().precision()
    }

    /// Whether that rate still changes.
    pub fn is_drifting(&self) -> bool {
        self.batches.borrow().is_drifting()
    }

    /// Forgets what was counted.
    pub(crate) fn restart(&self, now: Time) {
        self.batches.replace(Batches::starting_at(now));
        for tally in self.tallies.borrow_mut().iter_mut() {
            tally.histogram_ns.reset();
            (tally.total_ns, tally.rollbacks, tally.failures) = (0.0, 0, 0);
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.left.get() == 0
    }

    pub(crate) fn record(&self, computer: &Computer, job: Job, ending: Ending) {
        let response = computer.now().since(job.requested_at) + job.overdue;
        self.count_one(computer, job.transaction, response, ending);
    }

    /// A transaction of this kind has just ended.
    pub fn count_one(&self, computer: &Computer, kind: usize, response: Time, ending: Ending) {
        let (steps, (taken, allowed)) = (computer.steps_since_progress(), self.budget.get());
        self.budget.set((taken + steps, allowed));
        self.steps_left.set(self.steps_left.get().saturating_sub(steps + UNCOUNTED_STEPS));
        if self.is_out_of_steps() && self.left.take() > 0 {
            computer.halt();
        }
        computer.note_progress();
        let (response_ns, is_measured) = (response.as_ns(), self.is_measured[kind]);
        let mut tallies = self.tallies.borrow_mut();
        for index in [kind].into_iter().chain(is_measured.then_some(tallies.len() - 1)) {
            let tally = &mut tallies[index];
            if ending == Ending::Failed {
                tally.failures += 1;
                continue;
            }
            tally.histogram_ns.record(response_ns as u64).expect("the histogram grows to fit");
            tally.total_ns += response_ns;
            tally.rollbacks += u64::from(ending == Ending::RolledBack);
        }
        if !is_measured {
            return;
        }
        if ending != Ending::Failed {
            self.batches.borrow_mut().count_one(computer.now());
        }
        if self.left.replace(self.left.get().saturating_sub(1)) == 1 || is_too_late(computer) {
            computer.halt();
        }
    }

    /// For each kind of transaction, and then for all.
    pub(crate) fn responses(&self) -> Vec<Responses> {
        let summary = |Tally { histogram_ns, total_ns, rollbacks, failures }: &Tally| {
            let quantile_ms = |quantile: f64| histogram_ns.value_at_quantile(quantile) as f64 / 1e6;
            Responses {
                count: histogram_ns.len(),
                rollbacks: *rollbacks,
                failures: *failures,
                mean_ms: total_ns / 1e6 / histogram_ns.len().max(1) as f64,
                p50_ms: quantile_ms(0.5),
                p90_ms: quantile_ms(0.9),
                p99_ms: quantile_ms(0.99),
            }
        };
        self.tallies.borrow().iter().map(summary).collect()
    }
}
