//! Where a patch wins and where it loses: paired runs over machines, workloads and loads.

mod grid;

use std::ops::Range;

use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::estimate::{Estimate, Estimator, PAIRS_MIN};
use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::map::{Cell, Row};
use pgcurve_experiment::scenario::Variant;
use pgcurve_experiment::sweep::{Point, Runner, SweepError, in_parallel};
use pgcurve_experiment::verdicts::ranges::spanning;
use pgcurve_models::{
    Measurement, PRECISION, STRETCH_MAX, TRANSACTIONS, statements_per_transaction,
};

pub use grid::Grid;
use grid::{Builds, Plan};

/// A quick map's run has so many statements, and so many more for each client.
const STATEMENTS: (f64, f64) = (7000.0, 50.0);
const FULL_LENGTH: f64 = 3.0;
/// A run goes on until it knows its throughput to this share.
const QUICK_PRECISION: f64 = 0.1;
const FULL_PRECISION: f64 = 0.05;
/// On either side of a row's lowest gain.
const PROBES: usize = 2;

struct Mapper<'a> {
    runner: &'a Runner,
    grid: &'a Grid,
    estimator: Estimator,
}

/// Those of the grid's rows that are given.
pub fn rows(runner: &Runner, grid: &Grid, plans: &[&Plan]) -> Result<Vec<Row>, SweepError> {
    let loads = grid.basis.loads.len();
    runner.expect(plans.len() * loads * 2 * PAIRS_MIN);
    let estimator = Estimator::among(grid.plans.len() * (loads + PROBES) * grid.basis.looks.len());
    let mapper = Mapper { runner, grid, estimator };
    in_parallel(plans, |plan| mapper.row(plan))
}

impl Mapper<'_> {
    fn row(&self, plan: &Plan) -> Result<Row, SweepError> {
        let cells = in_parallel(&plan.clients, |&clients| self.cell(plan, clients))?;
        let probes = in_parallel(&around_the_worst(&cells), |&clients| self.cell(plan, clients))?;
        Ok(Row { machine: plan.machine.clone(), workload: plan.workload.clone(), cells, probes })
    }

    fn cell(&self, plan: &Plan, clients: u32) -> Result<Cell, SweepError> {
        let builds = plan.builds.each_ref().map(|build| self.shortened(build, clients));
        let [mut base, mut patch] = self.runs(&builds, clients, 0..1)?;
        let is_same =
            base[0].fingerprint == patch[0].fingerprint && base[0].tps() == patch[0].tps();
        // Code that thousands of statements never reach is too rare to show in a few runs more.
        for &look in self.grid.basis.looks.iter().filter(|_| !is_same) {
            let [of_base, of_patch] = self.runs(&builds, clients, base.len() as u32..look)?;
            base.extend(of_base);
            patch.extend(of_patch);
            if !self.estimator.of_runs(&patch, &base).is_open {
                break;
            }
        }
        let Estimate { gain, interval, verdict, .. } = self.estimator.of_runs(&patch, &base);
        let interval = interval.unwrap_or((gain, gain));
        let is_steady = base.iter().chain(&patch).all(|run| self.is_steady(run));
        Ok(Cell {
            clients,
            base_tps: median(base.iter().map(Measurement::tps)),
            gain,
            interval,
            range: spanning(self.grid.scenario.widths.gain.around(gain), interval),
            verdict: match (is_steady, is_same) {
                (false, _) => Verdict::NoSteadyState,
                (true, true) => Verdict::NoDetectableDifference,
                (true, false) => verdict,
            },
            pairs: base.len() as u32,
            is_same,
            is_steady,
        })
    }

    fn is_steady(&self, run: &Measurement) -> bool {
        run.has_settled || self.grid.keeps_length && run.broken_law.is_none()
    }

    fn shortened(&self, build: &Variant, clients: u32) -> Variant {
        if self.grid.keeps_length {
            return build.clone();
        }
        let (length, precision) = match self.grid.basis.is_quick {
            true => (1.0, QUICK_PRECISION),
            false => (FULL_LENGTH, FULL_PRECISION),
        };
        let statements = length * (STATEMENTS.0 + STATEMENTS.1 * f64::from(clients));
        let transactions = (statements / statements_per_transaction(&build.workload))
            .max(4.0 * length * f64::from(clients));
        build.with(&[
            (&TRANSACTIONS, transactions.ceil()),
            (&PRECISION, precision),
            (&STRETCH_MAX, 0.0),
        ])
    }

    /// Those of the base, and those of the patch.
    fn runs(
        &self,
        builds: &Builds,
        clients: u32,
        runs: Range<u32>,
    ) -> Result<[Vec<Measurement>; 2], SweepError> {
        let (scenario, idle_clients) = (&self.grid.scenario, self.grid.scenario.highest_load().1);
        let both = in_parallel(builds, |variant| {
            self.runner.runs(scenario, Point { variant, clients, idle_clients }, runs.clone())
        })?;
        Ok(both.try_into().expect("there are two builds"))
    }
}

/// Client counts halfway to the neighbours of the lowest gain, if that may be a loss.
fn around_the_worst(cells: &[Cell]) -> Vec<u32> {
    const SUSPECT: f64 = -0.01;
    let lowest = cells.iter().enumerate().min_by(|a, b| a.1.gain.total_cmp(&b.1.gain));
    let Some((place, worst)) =
        lowest.filter(|(_, cell)| cell.gain < SUSPECT || cell.interval.1 < 0.0)
    else {
        return Vec::new();
    };
    let neighbours = [place.checked_sub(1), Some(place + 1)]
        .into_iter()
        .flatten()
        .filter_map(|at| cells.get(at));
    let halfway = neighbours
        .map(|cell| (f64::from(cell.clients) * f64::from(worst.clients)).sqrt().round() as u32);
    halfway.filter(|&clients| cells.iter().all(|cell| cell.clients != clients)).collect()
}
