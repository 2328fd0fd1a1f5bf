//! How long the runs of a map's cell are, so that no cell takes far longer than the others.

use pgcurve_experiment::scenario::Variant;
use pgcurve_experiment::sweep::{Point, SweepError};
use pgcurve_models::{PRECISION, STEPS_MAX, STRETCH_MAX, TRANSACTIONS, statements_per_transaction};

use super::Mapper;
use super::grid::{Builds, Plan};

/// A quick map's run has so many statements, and so many more for each client.
const STATEMENTS: (f64, f64) = (7000.0, 50.0);
const TRANSACTIONS_PER_CLIENT_MIN: f64 = 4.0;
/// The transactions of the run that finds how large one is.
const PILOT: f64 = 40.0;
const LOCKS_OF_A_STATEMENT: f64 = 15.0;
const FULL_LENGTH: f64 = 3.0;
/// A run goes on until it knows its throughput to this share.
const QUICK_PRECISION: f64 = 0.1;
const FULL_PRECISION: f64 = 0.05;

impl Mapper<'_> {
    /// Both builds, with one length.
    pub(super) fn shortened(&self, plan: &Plan, clients: u32) -> Result<Builds, SweepError> {
        if self.grid.keeps_length {
            return Ok(plan.builds.clone());
        }
        let (length, precision) = match self.is_quick {
            true => (1.0, QUICK_PRECISION),
            false => (FULL_LENGTH, FULL_PRECISION),
        };
        let (clients, size) = (f64::from(clients), self.size_of_transaction(plan)?);
        let statements = STATEMENTS.0 + STATEMENTS.1 * clients;
        let transactions = (statements / size).max(TRANSACTIONS_PER_CLIENT_MIN * clients);
        // A statement that wakes a herd of waiters is a hundred times the work that the pilot saw.
        let steps = (self.steps_max * transactions * size).ceil();
        let shortened = |build: &Variant| {
            build.with(&[
                (&TRANSACTIONS, (length * transactions).ceil()),
                (&PRECISION, precision),
                (&STRETCH_MAX, self.stretch_max),
                (&STEPS_MAX, if build.build.is_some() { 0.0 } else { steps }),
            ])
        };
        Ok(plan.builds.each_ref().map(shortened))
    }

    /// In ordinary statements. One that takes many locks is as much work to simulate as many.
    fn size_of_transaction(&self, plan: &Plan) -> Result<f64, SweepError> {
        let statements = statements_per_transaction(&plan.builds[0].workload).max(1.0);
        let variant = &plan.builds[0].with(&[(&TRANSACTIONS, PILOT), (&STRETCH_MAX, 1.0)]);
        let point = Point { variant, clients: 1, idle_clients: 0 };
        let run = self.runner.runs(&self.grid.scenario, point, 0..1)?.remove(0);
        let locks: u64 = run.locks.iter().map(|(_, it)| it.shacq + it.exacq).sum();
        Ok(statements.max(locks as f64 / run.responses.count.max(1) as f64 / LOCKS_OF_A_STATEMENT))
    }
}
