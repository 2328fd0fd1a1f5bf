//! The one way to run a point. Whatever asks through it resumes, shows its progress, and prints
//! what it has on Ctrl-C.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, OnceLock, PoisonError};

use pgcurve_models::{Measurement, STRETCH_MAX};

use super::journal::Journal;
use super::parallel::{in_order_until_failure, in_parallel};
use super::{Point, SweepError, draws};
use crate::base::interruption::{self, Figures, Place};
use crate::base::progress::Progress;
use crate::base::statistics::median;
use crate::base::terminal;
use crate::results::capacity::Reality;
use crate::results::{Basis, PointResult, Results};
use crate::scenario::{Scenario, is_run_length};

pub struct Runner {
    journal: Journal,
    progress: Progress,
    resuming: Once,
    /// The present stage covers those that begin within it.
    is_in_whole: AtomicBool,
}

impl Runner {
    /// It keeps its finished runs in the folder `out`.
    pub fn within(out: &Path) -> Runner {
        let (journal, progress) = (Journal::within(out), Progress::of(0, "runs"));
        Runner { journal, progress, resuming: Once::new(), is_in_whole: AtomicBool::new(false) }
    }

    /// A stage of about so many runs begins.
    pub fn expect(&self, runs: usize) {
        if !self.is_in_whole.load(Ordering::Relaxed) {
            self.progress.restart(runs);
        }
    }

    /// The present stage needs so many runs more than was expected, or fewer.
    pub fn expect_more(&self, runs: i64) {
        self.progress.expect_more(runs);
    }

    /// Counts all the stages of some work as one of about so many runs.
    pub fn as_a_whole<T>(&self, runs: usize, work: impl FnOnce() -> T) -> T {
        self.expect(runs);
        self.is_in_whole.store(true, Ordering::Relaxed);
        let outcome = work();
        self.is_in_whole.store(false, Ordering::Relaxed);
        outcome
    }

    /// Call it once the results are safe.
    pub fn forget_runs(&self) {
        self.journal.clear();
    }

    pub fn run(
        &self,
        scenario: &Scenario,
        point: Point,
        run: u32,
    ) -> Result<Measurement, SweepError> {
        let seed = scenario.seed_of_run(run);
        let entry = self.journal.entry_of(point, seed);
        if self.journal.is_from_earlier(&entry) {
            self.resuming.call_once(|| terminal::tell("resuming: some runs had finished"));
        }
        if let Some(measurement) = self.journal.find(&entry) {
            self.progress.skip();
            return Ok(measurement);
        }
        let measurement = point.run(seed).map_err(|cause| point.failed(scenario, run, cause))?;
        self.journal.keep(&entry, &measurement);
        self.progress.step();
        Ok(measurement)
    }

    pub fn runs(
        &self,
        scenario: &Scenario,
        point: Point,
        runs: Range<u32>,
    ) -> Result<Vec<Measurement>, SweepError> {
        let runs = in_parallel(&Vec::from_iter(runs), |&run| self.run(scenario, point, run))?;
        keep_for_interrupt(scenario, point, &runs);
        Ok(runs)
    }

    /// A point's result and its first run, for questions that choose each point from the last.
    pub fn probe(
        &self,
        scenario: &Scenario,
        point: Point,
    ) -> Result<(PointResult, Measurement), SweepError> {
        let indexes = Vec::from_iter(0..scenario.simulations_of_a_point());
        let mut runs = in_parallel(&indexes, |&index| self.simulation(scenario, point, index))?;
        Ok((result_of(scenario, point, &runs), runs.swap_remove(0)))
    }

    /// A point's runs come first, and then the first again with each of a calibration's alternatives,
    /// and with each draw of the costs.
    fn simulation(
        &self,
        scenario: &Scenario,
        point: Point,
        index: u32,
    ) -> Result<Measurement, SweepError> {
        let Some(alternative) = index.checked_sub(scenario.runs) else {
            return self.run(scenario, point, index);
        };
        let variant = &match scenario.alternatives().get(alternative as usize) {
            Some(factors) => point.variant.scaled(factors),
            None => {
                let factors =
                    &draws::of_costs()[(index - scenario.simulations_of_a_point()) as usize];
                point.variant.scaled(factors).with(&[(&STRETCH_MAX, 1.0)])
            }
        };
        self.run(scenario, Point { variant, ..point }, 0)
    }

    pub fn simulate(&self, scenario: &Scenario) -> Result<Results, SweepError> {
        Ok(Results::new(Basis::new(scenario), self.measure(scenario, &scenario.points())?))
    }

    /// How an imported scenario compares with its server.
    pub fn reality(&self, scenario: &Scenario) -> Result<Option<Reality>, SweepError> {
        if scenario.observed.is_none() {
            return Ok(None);
        }
        let scenario = &Scenario { runs: scenario.runs.min(2), ..scenario.clone() };
        let (point, _) = self.probe(scenario, scenario.points()[0])?;
        Ok(Results::new(Basis::new(scenario), vec![point]).reality)
    }

    pub fn measure(
        &self,
        scenario: &Scenario,
        points: &[Point],
    ) -> Result<Vec<PointResult>, SweepError> {
        self.tell_of_finished(scenario, points);
        let draws = if scenario.draws_costs { draws::of_costs().len() as u32 } else { 0 };
        let simulations = scenario.simulations_of_a_point() + draws;
        self.expect(points.len() * simulations as usize);
        // A point's runs are summed up and dropped as soon as it has them all.
        let runs: Vec<Mutex<BTreeMap<u32, Measurement>>> =
            points.iter().map(|_| Mutex::default()).collect();
        let results: Vec<OnceLock<PointResult>> = points.iter().map(|_| OnceLock::new()).collect();
        let simulate = |(at, index): (usize, u32)| {
            let measurement = self.simulation(scenario, points[at], index)?;
            let mut runs = runs[at].lock().unwrap_or_else(PoisonError::into_inner);
            runs.insert(index, measurement);
            if runs.len() == simulations as usize {
                let runs: Vec<Measurement> = std::mem::take(&mut *runs).into_values().collect();
                results[at].get_or_init(|| result_of(scenario, points[at], &runs));
            }
            Ok(())
        };
        // With the longest first, no thread is left alone with one at the end.
        let mut order = Vec::from_iter(0..points.len());
        order.sort_by_key(|&at| Reverse(points[at].clients));
        let tasks = order.iter().flat_map(|&at| (0..simulations).map(move |index| (at, index)));
        in_order_until_failure(tasks, simulate)?;
        Ok(results.into_iter().filter_map(OnceLock::into_inner).collect())
    }

    fn tell_of_finished(&self, scenario: &Scenario, points: &[Point]) {
        let is_finished = |point: &&Point| {
            let entry = |run: u32| self.journal.entry_of(**point, scenario.seed_of_run(run));
            (0..scenario.runs).all(|run| self.journal.is_from_earlier(&entry(run)))
        };
        if let finished @ 1.. = points.iter().filter(is_finished).count() {
            let message = format!("resuming: {finished} of {} points had finished", points.len());
            self.resuming.call_once(|| terminal::tell(&message));
        }
    }
}

fn result_of(scenario: &Scenario, point: Point, runs: &[Measurement]) -> PointResult {
    keep_for_interrupt(scenario, point, &runs[..scenario.runs as usize]);
    PointResult::new(scenario, point, runs)
}

fn keep_for_interrupt(scenario: &Scenario, point: Point, runs: &[Measurement]) {
    if runs.is_empty() {
        return;
    }
    let Point { variant, clients, idle_clients } = point;
    let changes = variant.changes().into_iter().filter(|change| !is_run_length(&change.0));
    let changes = changes.map(|(key, value)| format!("{key}={value}"));
    let waived = variant.settings.waived().map(|name| format!("{name} made free"));
    let place = Place {
        setting: [&scenario.name, &variant.sheet.name, &variant.workload_name].map(String::clone),
        variant: variant.name.clone(),
        changes: changes.chain(waived).collect(),
        clients,
        idle_clients,
    };
    let tps = median(runs.iter().map(Measurement::tps));
    let p99_ms = median(runs.iter().map(|run| run.responses.p99_ms));
    interruption::keep(place, Figures { tps, p99_ms });
}
