//! Where a patch wins and where it loses: paired runs over machines, workloads and loads.

mod grid;
mod length;
mod library;
mod reach;
mod widening;

use std::collections::BTreeMap;
use std::ops::Range;

use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::estimate::{Estimate, Estimator, PAIRS_MIN};
use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::map::{Cell, Row};
use pgcurve_experiment::results::{PointResult, RUN_QUEUE, ScenarioRecord, VariantRecord};
use pgcurve_experiment::scenario::Scenario;
use pgcurve_experiment::sweep::{Point, Runner, SweepError, in_parallel};
use pgcurve_experiment::verdicts::{caveats, ranges};
use pgcurve_models::{CLIENT_READ, Measurement, OtherLength};

use crate::output::confirming;
pub use grid::Grid;
use grid::{Builds, Plan};
use length::Effort;
pub use widening::widened;

/// As [`Effort::steps_max`], in the grid.
const STEPS_MAX: f64 = 2500.0;
/// On either side of a row's lowest gain.
const PROBES: usize = 2;
/// In 1,000 transactions. A smaller change explains nothing.
const SLEEPS_MIN: f64 = 10.0;
/// The same for the time of an activity, as a share of it.
const TIME_MIN: f64 = 0.02;

struct Mapper<'a> {
    runner: &'a Runner,
    grid: &'a Grid,
    estimator: Estimator,
    effort: Effort,
    /// Each stage has seeds of its own, so that the luck for which a workload was chosen is not reported.
    first_run: u32,
}

/// Those of the grid's rows that are given.
pub fn rows(runner: &Runner, grid: &Grid, plans: &[&Plan]) -> Result<Vec<Row>, SweepError> {
    let loads = grid.basis.loads.len();
    runner.expect(plans.len() * loads * 2 * PAIRS_MIN);
    let estimator = Estimator::among(grid.plans.len() * (loads + PROBES) * grid.basis.looks.len());
    let effort = Effort { is_quick: grid.basis.is_quick, stretch_max: 0.0, steps_max: STEPS_MAX };
    let mapper = Mapper { runner, grid, estimator, effort, first_run: 0 };
    in_parallel(plans, |plan| mapper.row(plan))
}

impl Mapper<'_> {
    fn row(&self, plan: &Plan) -> Result<Row, SweepError> {
        let cell = |&clients: &u32| self.cell(plan, clients, &self.grid.basis.looks);
        let cells = in_parallel(&plan.clients, cell)?;
        let probes = in_parallel(&around_the_worst(&cells), cell)?;
        let [machine, workload, command] =
            [&plan.machine, &plan.workload, &plan.command].map(String::clone);
        let mut doubts = caveats::of(&self.scenario_of(plan));
        doubts.retain(|it| it.starts_with(caveats::PREDICTION));
        Ok(Row { machine, workload, cells, probes, command, doubts })
    }

    fn scenario_of(&self, plan: &Plan) -> Scenario {
        Scenario {
            variants: plan.builds.to_vec(),
            calibration: plan.calibration.clone(),
            clients: plan.clients.clone(),
            idle_clients: vec![plan.idle_clients],
            ..self.grid.scenario.clone()
        }
    }

    fn cell(&self, plan: &Plan, clients: u32, looks: &[u32]) -> Result<Cell, SweepError> {
        let builds = self.shortened(plan, clients, self.effort)?;
        let load = (clients, plan.idle_clients);
        let pairs = |from: u32, to: u32| {
            self.runs(&builds, load, self.first_run + from..self.first_run + to)
        };
        let [mut base, mut patch] = pairs(0, 1)?;
        let is_same = !self.is_reached(plan, clients, [&base[0], &patch[0]])?;
        if is_same {
            patch.clone_from(&base);
        }
        for &look in looks.iter().filter(|_| !is_same) {
            let [of_base, of_patch] = pairs(base.len() as u32, look)?;
            base.extend(of_base);
            patch.extend(of_patch);
            if !self.estimator.of_runs(&patch, &base).is_open || !self.are_steady(&base, &patch) {
                break;
            }
        }
        let Estimate { gain, interval, verdict, .. } = self.estimator.of_runs(&patch, &base);
        let interval = interval.unwrap_or((gain, gain));
        let is_steady = self.are_steady(&base, &patch);
        let range = self.range(plan, clients, [&base, &patch], (gain, interval));
        let alone_and_loaded = [1, clients];
        Ok(Cell {
            clients,
            base_tps: median(base.iter().map(Measurement::tps)),
            gain,
            interval,
            range,
            verdict: match (is_steady, is_same) {
                (false, _) => Verdict::NoSteadyState,
                (true, true) => Verdict::NoDetectableDifference,
                (true, false) => verdict,
            },
            pairs: base.len() as u32,
            is_same,
            is_steady,
            sleeps: sleeps_that_changed([&base, &patch]),
            time: time_that_changed([&base, &patch]),
            real_commands: confirming::commands(
                plan.builds.each_ref().map(VariantRecord::new).each_ref(),
                if clients == 1 { &[1] } else { &alone_and_loaded },
                plan.idle_clients,
            ),
        })
    }

    /// The range that `run` would give the gain.
    fn range(
        &self,
        plan: &Plan,
        clients: u32,
        runs: [&[Measurement]; 2],
        (gain, interval): (f64, (f64, f64)),
    ) -> (f64, f64) {
        let scenario = Scenario { runs: runs[0].len() as u32, ..self.scenario_of(plan) };
        let [base, patch] = [0, 1].map(|side| {
            let point =
                Point { variant: &plan.builds[side], clients, idle_clients: plan.idle_clients };
            PointResult::new(&scenario, point, runs[side])
        });
        ranges::of_gain(&ScenarioRecord::new(&scenario), gain, Some(interval), &patch, &base)
            .unwrap_or(interval)
    }

    fn are_steady(&self, base: &[Measurement], patch: &[Measurement]) -> bool {
        let is_as_asked = |run: &Measurement| {
            let is_whole = run.other_length != Some(OtherLength::CutShort);
            self.grid.keeps_length() && is_whole && run.broken_law.is_none()
        };
        base.iter().chain(patch).all(|run| run.has_settled || is_as_asked(run))
    }

    /// Those of the base, and those of the patch.
    fn runs(
        &self,
        builds: &Builds,
        (clients, idle_clients): (u32, u32),
        runs: Range<u32>,
    ) -> Result<[Vec<Measurement>; 2], SweepError> {
        let scenario = &self.grid.scenario;
        let both = in_parallel(builds, |variant| {
            self.runner.runs(scenario, Point { variant, clients, idle_clients }, runs.clone())
        })?;
        Ok(both.try_into().expect("there are two builds"))
    }
}

fn sleeps_that_changed(builds: [&[Measurement]; 2]) -> Option<(String, [f64; 2])> {
    let in_a_thousand = |run: &Measurement| {
        run.locks.iter().map(|(lock, it)| (lock.clone(), 1e3 * it.blk as f64)).collect()
    };
    most_changed(builds, in_a_thousand)
        .filter(|(_, [base, patch])| (patch - base).abs() >= SLEEPS_MIN)
}

/// The waits for a CPU and for the client only follow from the others.
fn time_that_changed(builds: [&[Measurement]; 2]) -> Option<(String, [f64; 2])> {
    most_changed(builds, |run| {
        let own =
            run.backend_seconds.iter().filter(|it| ![CLIENT_READ, RUN_QUEUE].contains(&&*it.0));
        own.map(|(activity, seconds)| (activity.clone(), 1e6 * seconds)).collect()
    })
    .filter(|(_, [base, patch])| (patch - base).abs() >= TIME_MIN * base)
}

/// Of a run's named amounts, that which differs most for each transaction.
fn most_changed(
    builds: [&[Measurement]; 2],
    amounts: impl Fn(&Measurement) -> Vec<(String, f64)>,
) -> Option<(String, [f64; 2])> {
    let mut both: BTreeMap<String, [f64; 2]> = BTreeMap::new();
    for (build, runs) in builds.into_iter().enumerate() {
        let transactions: u64 = runs.iter().map(|run| run.responses.count).sum();
        for (name, amount) in runs.iter().flat_map(&amounts) {
            both.entry(name).or_default()[build] += amount / transactions.max(1) as f64;
        }
    }
    let change = |(_, [base, patch]): &(String, [f64; 2])| (patch - base).abs();
    both.into_iter().max_by(|a, b| change(a).total_cmp(&change(b)))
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
