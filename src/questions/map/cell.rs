//! One cell of a map: its pairs of runs, and what they say.

use std::ops::Range;

use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::estimate::Estimate;
use pgcurve_experiment::results::comparison::Verdict;
use pgcurve_experiment::results::map::Cell;
use pgcurve_experiment::results::{PointResult, ScenarioRecord, VariantRecord};
use pgcurve_experiment::scenario::Scenario;
use pgcurve_experiment::sweep::{Point, SweepError, in_parallel};
use pgcurve_experiment::verdicts::ranges;
use pgcurve_models::Measurement;

use super::Mapper;
use super::changes::{sleeps_that_changed, time_that_changed};
use super::grid::{Builds, Plan};
use super::length::Piloted;
use crate::output::confirming;

/// The runs of both builds at one load, on the same seeds.
pub(super) struct Pairs {
    pub clients: u32,
    pub base: Vec<Measurement>,
    pub patch: Vec<Measurement>,
    pub is_same: bool,
}

impl Pairs {
    fn all(&self) -> impl Iterator<Item = &Measurement> {
        self.base.iter().chain(&self.patch)
    }
}

fn runs_of_first_look(looks: &[u32]) -> i64 {
    2 * i64::from(looks.first().copied().unwrap_or(1))
}

impl Mapper<'_> {
    /// Announces the runs of the first look at so many further cells.
    pub(super) fn expect_cells(&self, count: usize, looks: &[u32]) {
        self.runner.expect_more(count as i64 * runs_of_first_look(looks));
    }

    /// One pair, and then as many as each of the `looks` says, for as long as the verdict is open.
    pub(super) fn pairs(
        &self,
        row: &Piloted,
        clients: u32,
        looks: &[u32],
    ) -> Result<Pairs, SweepError> {
        let builds = self.shortened(row, clients, self.effort);
        let load = (clients, row.plan.idle_clients);
        let runs = |from: u32, to: u32| {
            self.runs(&builds, load, self.first_run + from..self.first_run + to)
        };
        let [base, patch] = runs(0, 1)?;
        if !self.is_reached(row, clients, [&base[0], &patch[0]])? {
            self.runner.expect_more(2 - runs_of_first_look(looks));
            return Ok(Pairs { clients, patch: base.clone(), base, is_same: true });
        }
        let mut pairs = Pairs { clients, base, patch, is_same: false };
        for &look in looks {
            let done = pairs.base.len() as u32;
            self.runner.expect_more(if look == looks[0] { 0 } else { 2 * i64::from(look - done) });
            let [base, patch] = runs(done, look)?;
            pairs.base.extend(base);
            pairs.patch.extend(patch);
            if !self.estimate(&pairs).is_open || !self.are_steady(&pairs) {
                break;
            }
        }
        Ok(pairs)
    }

    pub(super) fn estimate(&self, pairs: &Pairs) -> Estimate {
        self.estimator.of_runs(&pairs.patch, &pairs.base)
    }

    pub(super) fn cell(&self, plan: &Plan, pairs: &Pairs) -> Cell {
        let &Pairs { clients, ref base, ref patch, is_same } = pairs;
        let estimate = self.estimate(pairs);
        let (gain, interval, verdict) = (estimate.gain, estimate.noise(), estimate.verdict);
        let is_steady = self.are_steady(pairs);
        let alone_and_loaded = [1, clients];
        Cell {
            clients,
            base_tps: median(base.iter().map(Measurement::tps)),
            gain,
            interval,
            range: self.range(plan, pairs, gain, interval),
            verdict: match (is_steady, is_same) {
                (false, _) => Verdict::NoSteadyState,
                (true, true) => Verdict::NoDetectableDifference,
                (true, false) => verdict,
            },
            pairs: base.len() as u32,
            is_same,
            is_steady,
            sleeps: sleeps_that_changed([base, patch]),
            time: time_that_changed([base, patch]),
            real_commands: confirming::commands(
                plan.builds.each_ref().map(VariantRecord::new).each_ref(),
                if clients == 1 { &[1] } else { &alone_and_loaded },
                plan.idle_clients,
            ),
        }
    }

    /// The range that `run` would give the gain.
    fn range(&self, plan: &Plan, pairs: &Pairs, gain: f64, interval: (f64, f64)) -> (f64, f64) {
        let (clients, runs) = (pairs.clients, [&pairs.base, &pairs.patch]);
        let scenario = Scenario { runs: runs[0].len() as u32, ..self.scenario_of(plan) };
        let [base, patch] = [0, 1].map(|side| {
            let point =
                Point { variant: &plan.builds[side], clients, idle_clients: plan.idle_clients };
            PointResult::new(&scenario, point, runs[side])
        });
        ranges::of_gain(&ScenarioRecord::new(&scenario), gain, Some(interval), &patch, &base)
            .unwrap_or(interval)
    }

    pub(super) fn are_steady(&self, pairs: &Pairs) -> bool {
        self.look_steady(pairs) && !pairs.all().any(Measurement::was_cut_short)
    }

    /// Enough to rank workloads by, though some of the runs may have been cut short.
    pub(super) fn look_steady(&self, pairs: &Pairs) -> bool {
        let keeps_length = self.grid.keeps_length();
        pairs.all().all(|run| run.has_settled || keeps_length && run.broken_law.is_none())
    }

    /// Those of the base, and those of the patch.
    pub(super) fn runs(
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
