//! How long the runs of a map's cell are, so that no cell takes far longer than the others.

use pgcurve_experiment::scenario::Variant;
use pgcurve_experiment::sweep::{Point, SweepError, in_parallel};
use pgcurve_models::{
    PRECISION, STEPS_MAX, STRETCH_MAX, Setting, TRANSACTIONS, statements_per_transaction,
};

use super::Mapper;
use super::grid::{Builds, Plan};

/// A quick map's run has so many statements, and so many more for each client.
const STATEMENTS: (f64, f64) = (7000.0, 50.0);
/// The same for a real build, whose few clients vary little from one statement to the next.
const STATEMENTS_OF_BUILDS: (f64, f64) = (1000.0, 100.0);
const TRANSACTIONS_PER_CLIENT_MIN: f64 = 4.0;
/// The transactions of the run that finds how large one is.
const PILOT: f64 = 40.0;
const LOCKS_OF_A_STATEMENT: f64 = 15.0;
const BRIEF_LENGTH: f64 = 0.5;
const FULL_LENGTH: f64 = 3.0;
/// A run goes on until it knows its throughput to this share.
const QUICK_PRECISION: f64 = 0.1;
const FULL_PRECISION: f64 = 0.05;

#[derive(Clone, Copy)]
pub(super) enum Length {
    Brief,
    Quick,
    Full,
    /// As `pgcurve run` plans it.
    OfRun,
}

/// What the runs of one stage of a map may cost.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub length: Length,
    /// As the setting of that name.
    pub stretch_max: f64,
    /// The simulator's steps that a run may take, for each statement of a quick one.
    pub steps_max: f64,
}

/// A row whose runs can be planned.
#[derive(Clone, Copy)]
pub(super) struct Piloted<'a> {
    pub plan: &'a Plan,
    /// Of a transaction, unless the user has said how long a run is.
    size: Option<f64>,
}

impl Mapper<'_> {
    pub(super) fn piloted<'a>(&self, plan: &'a Plan) -> Result<Piloted<'a>, SweepError> {
        let builds = if self.grid.keeps_length() { &[] } else { &plan.builds[..] };
        let sizes = in_parallel(builds, |build| self.size_of_transaction(build))?;
        Ok(Piloted { plan, size: sizes.into_iter().reduce(f64::max) })
    }

    /// Both builds, with one length. What the user has set is left alone.
    pub(super) fn shortened(&self, row: &Piloted, clients: u32, effort: Effort) -> Builds {
        let Some(size) = row.size else { return row.plan.builds.clone() };
        let clients = f64::from(clients);
        let (least, each) = if self.grid.is_real() { STATEMENTS_OF_BUILDS } else { STATEMENTS };
        let share = if let Length::Brief = effort.length { BRIEF_LENGTH } else { 1.0 };
        let statements = share * (least + each * clients);
        let transactions = (statements / size).max(TRANSACTIONS_PER_CLIENT_MIN * clients);
        // A statement that wakes a herd of waiters is a hundred times the work that the pilot saw.
        let steps = (effort.steps_max * transactions * size).ceil();
        let (planned, precision) = match effort.length {
            Length::Brief | Length::Quick => (transactions, QUICK_PRECISION),
            Length::Full => (FULL_LENGTH * transactions, FULL_PRECISION),
            Length::OfRun => (0.0, 0.0),
        };
        let shortened = |build: &Variant| {
            let mut set: Vec<(&'static Setting, f64)> = vec![
                (&TRANSACTIONS, planned.ceil()),
                (&PRECISION, precision),
                (&STRETCH_MAX, effort.stretch_max),
            ];
            set.extend(build.build.is_none().then_some((&STEPS_MAX, steps)));
            set.retain(|(setting, _)| !self.grid.is_given(setting));
            build.with(&set)
        };
        row.plan.builds.each_ref().map(shortened)
    }

    /// In ordinary statements. One that takes many locks is as much work to simulate as many.
    fn size_of_transaction(&self, build: &Variant) -> Result<f64, SweepError> {
        let statements = statements_per_transaction(&build.workload).max(1.0);
        let variant = &build.with(&[(&TRANSACTIONS, PILOT), (&STRETCH_MAX, 1.0)]);
        let point = Point { variant, clients: 1, idle_clients: 0 };
        let run = self.runner.runs(&self.grid.scenario, point, 0..1)?.remove(0);
        let locks: u64 = run.locks.iter().map(|(_, it)| it.shacq + it.exacq).sum();
        Ok(statements.max(locks as f64 / run.responses.count.max(1) as f64 / LOCKS_OF_A_STATEMENT))
    }
}
