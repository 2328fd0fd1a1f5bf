//! Runs every point of a scenario, in parallel. The order of the results never depends on it.

#[cfg(test)]
mod at_random;
mod journal;
mod probing;
mod progress;
pub mod shards;
mod summing;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use pgcurve_models::{Experiment, Measurement, RunError};
use pgcurve_sim::{Timeline, mix};
use rayon::prelude::*;

pub use journal::Journal;
pub use progress::Progress;

use crate::base::terminal;
use crate::results::capacity::Reality;
use crate::results::{Basis, PointResult, Results, VariantRecord};
use crate::scenario::{Scenario, Variant};

/// One variant at one load.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub variant: &'a Variant,
    pub clients: u32,
    pub idle_clients: u32,
}

/// A run that gave no measurement.
#[derive(Debug, thiserror::Error)]
#[error("{variant}, {clients} clients, {idle_clients} idle, run {run} of seed {seed}: {cause}")]
pub struct SweepError {
    variant: String,
    clients: u32,
    idle_clients: u32,
    run: u32,
    seed: u64,
    pub cause: RunError,
}

impl Scenario {
    pub fn points(&self) -> Vec<Point<'_>> {
        let mut points = Vec::new();
        for variant in &self.variants {
            for &idle_clients in &self.idle_clients {
                points.extend(self.clients.iter().map(|&clients| Point {
                    variant,
                    clients,
                    idle_clients,
                }));
            }
        }
        points
    }

    fn alternatives(&self) -> &[BTreeMap<String, f64>] {
        self.calibration.as_ref().map_or(&[], |calibration| &calibration.alternatives)
    }

    fn simulations_of_a_point(&self) -> u32 {
        self.runs + self.alternatives().len() as u32
    }

    /// Every point shares it, which is what pairs the variants' runs.
    pub fn seed_of_run(&self, run: u32) -> u64 {
        mix(self.seed, run.into())
    }
}

impl<'a> Point<'a> {
    pub fn run(self, scenario: &Scenario, run: u32) -> Result<Measurement, SweepError> {
        self.experiment(scenario.seed_of_run(run))
            .run()
            .map_err(|cause| self.failed(scenario, run, cause))
    }

    /// Its first runs.
    pub fn runs(self, scenario: &Scenario, count: u32) -> Result<Vec<Measurement>, SweepError> {
        in_parallel(&Vec::from_iter(0..count), |&run| self.run(scenario, run))
    }

    /// Its runs come first, and then the first again with each of a calibration's alternatives.
    fn simulate(self, scenario: &Scenario, index: u32) -> Result<Measurement, SweepError> {
        let Some(alternative) = index.checked_sub(scenario.runs) else {
            return self.run(scenario, index);
        };
        let variant = &self.variant.scaled(&scenario.alternatives()[alternative as usize]);
        Point { variant, ..self }.run(scenario, 0)
    }

    /// All that its result depends on.
    fn inputs(self, scenario: &'a Scenario) -> impl serde::Serialize + 'a {
        let Point { variant, clients, idle_clients } = self;
        (
            VariantRecord::new(variant),
            &variant.swept,
            clients,
            idle_clients,
            scenario.seed,
            scenario.runs,
            &scenario.calibration,
        )
    }

    fn failed(self, scenario: &Scenario, run: u32, cause: RunError) -> SweepError {
        SweepError {
            variant: self.variant.name.clone(),
            clients: self.clients,
            idle_clients: self.idle_clients,
            run: run + 1,
            seed: scenario.seed,
            cause,
        }
    }

    pub fn experiment(self, seed: u64) -> Experiment<'a> {
        let Variant { machine, settings, workload, .. } = self.variant;
        Experiment {
            machine,
            settings,
            workload,
            clients: self.clients,
            idle_clients: self.idle_clients,
            seed,
        }
    }
}

/// Simulates a whole scenario.
pub fn simulate(scenario: &Scenario, journal: &Journal) -> Result<Results, SweepError> {
    Ok(Results::new(Basis::new(scenario), measure(scenario, &scenario.points(), journal)?))
}

/// How an imported scenario compares with its server.
pub fn reality(scenario: &Scenario) -> Result<Option<Reality>, SweepError> {
    if scenario.observed.is_none() {
        return Ok(None);
    }
    let scenario = &Scenario { runs: scenario.runs.min(2), ..scenario.clone() };
    let (point, _) = scenario.points()[0].probe(scenario)?;
    Ok(Results::new(Basis::new(scenario), vec![point]).reality)
}

/// Simulates those of the points that the journal lacks, on the threads of the current rayon pool.
pub fn measure(
    scenario: &Scenario,
    points: &[Point],
    journal: &Journal,
) -> Result<Vec<PointResult>, SweepError> {
    let from_journal = |&point: &Point| {
        journal
            .find(&point.inputs(scenario))
            .map(PointResult::kept)
            .map_or_else(OnceLock::new, OnceLock::from)
    };
    let results: Vec<OnceLock<PointResult>> = points.iter().map(from_journal).collect();
    let mut open: Vec<usize> =
        (0..points.len()).filter(|&at| results[at].get().is_none()).collect();
    if let finished @ 1.. = points.len() - open.len() {
        terminal::tell(&format!("resuming: {finished} of {} points had finished", points.len()));
    }
    // With the longest first, no thread is left alone with one at the end.
    open.sort_by_key(|&at| Reverse(points[at].clients));
    let simulations = scenario.simulations_of_a_point();
    let progress = Progress::new(open.len() * simulations as usize);
    let runs: Vec<Mutex<BTreeMap<u32, Measurement>>> =
        points.iter().map(|_| Mutex::default()).collect();
    let simulate = |at: usize, index: u32| {
        let measurement = points[at].simulate(scenario, index)?;
        progress.step();
        let mut runs = runs[at].lock().unwrap_or_else(PoisonError::into_inner);
        runs.insert(index, measurement);
        if runs.len() == simulations as usize {
            let runs: Vec<Measurement> = std::mem::take(&mut *runs).into_values().collect();
            let result =
                results[at].get_or_init(|| PointResult::new(scenario, points[at], &runs).kept());
            journal.keep(&points[at].inputs(scenario), result);
        }
        Ok(())
    };
    let tasks = open.iter().flat_map(|&at| (0..simulations).map(move |index| (at, index)));
    in_order_until_failure(tasks, |(at, index)| simulate(at, index))?;
    Ok(results.into_iter().filter_map(OnceLock::into_inner).collect())
}

/// The failure that it returns is the first in order, for any number of threads.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, SweepError> + Sync + Send,
) -> Result<Vec<R>, SweepError> {
    items.par_iter().with_max_len(1).map(work).collect::<Vec<_>>().into_iter().collect()
}

/// Starts the tasks in order, and none after a failure. The failure that it returns is the
/// earliest in that order, and so the same for any number of threads.
fn in_order_until_failure<T: Send>(
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<(), SweepError> + Sync,
) -> Result<(), SweepError> {
    let has_failed = OnceLock::new();
    let started = tasks.enumerate().take_while(|_| has_failed.get().is_none()).par_bridge();
    let failures = started.filter_map(|(order, task)| Some((order, work(task).err()?)));
    let first = failures.inspect(|_| _ = has_failed.set(())).min_by_key(|failure| failure.0);
    first.map_or(Ok(()), |failure| Err(failure.1))
}

/// The start of each variant's first run at its highest load.
pub fn timelines(scenario: &Scenario) -> Result<Vec<(&str, Timeline)>, SweepError> {
    let points = scenario.points();
    let highest: Vec<&Point> = points
        .chunk_by(|a, b| a.variant.name == b.variant.name)
        .filter_map(<[Point]>::last)
        .collect();
    in_parallel(&highest, |point| {
        let timeline = point.experiment(scenario.seed_of_run(0)).timeline();
        Ok((
            point.variant.name.as_str(),
            timeline.map_err(|cause| point.failed(scenario, 0, cause))?,
        ))
    })
}
