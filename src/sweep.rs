//! Runs every point of a scenario, in parallel. The order of the results never depends on it.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use pgcurve_models::{Experiment, Measurement, RunError};
use pgcurve_sim::{Timeline, mix};
use rayon::prelude::*;

use crate::results::Results;
use crate::scenario::{Scenario, Variant};
use crate::terminal;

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

/// Simulates a scenario, and shows the progress.
pub fn simulate(scenario: &Scenario) -> Result<Results, SweepError> {
    let total = scenario.points().len() * scenario.simulations_of_a_point() as usize;
    Ok(Results::new(scenario, &measure(scenario, &Progress::new(total))?))
}

/// The runs of each of [`Scenario::points`], and after them the first run again with each of a
/// calibration's alternatives. It uses the threads of the current rayon pool.
pub fn measure(
    scenario: &Scenario,
    progress: &Progress,
) -> Result<Vec<Vec<Measurement>>, SweepError> {
    let measure_run = |point: Point, index: u32| {
        let alternative =
            index.checked_sub(scenario.runs).map(|index| &scenario.alternatives()[index as usize]);
        let variant = alternative.map(|factors| point.variant.scaled(factors));
        let run = if alternative.is_some() { 0 } else { index };
        let point = Point { variant: variant.as_ref().unwrap_or(point.variant), ..point };
        let measurement = point.run(scenario, run);
        progress.step();
        measurement
    };
    let runs_of = |point: Point| -> Vec<Result<Measurement, SweepError>> {
        (0..scenario.simulations_of_a_point())
            .into_par_iter()
            .with_max_len(1)
            .map(|run| measure_run(point, run))
            .collect()
    };
    let outcomes: Vec<_> = scenario.points().into_par_iter().with_max_len(1).map(runs_of).collect();
    outcomes.into_iter().map(|runs| runs.into_iter().collect()).collect()
}

/// The start of each variant's first run at its highest load.
pub fn timelines(scenario: &Scenario) -> Result<Vec<(&str, Timeline)>, SweepError> {
    let points = scenario.points();
    let highest: Vec<&Point> = points
        .chunk_by(|a, b| a.variant.name == b.variant.name)
        .filter_map(<[Point]>::last)
        .collect();
    let timelines: Vec<_> = highest
        .par_iter()
        .map(|point| point.experiment(scenario.seed_of_run(0)).timeline())
        .collect();
    let named = highest.into_iter().zip(timelines).map(|(point, timeline)| {
        Ok((
            point.variant.name.as_str(),
            timeline.map_err(|cause| point.failed(scenario, 0, cause))?,
        ))
    });
    named.collect()
}

/// A bar on a terminal, and a line for each quarter in a log.
pub struct Progress {
    bar: ProgressBar,
    logs: bool,
    done: AtomicUsize,
    total: usize,
}

impl Progress {
    pub fn new(total: usize) -> Progress {
        let style = ProgressStyle::with_template("{bar:40} {pos}/{len} runs, {elapsed}");
        let bar = ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::stderr())
            .with_style(style.expect("the template is valid"));
        Progress { bar, logs: !std::io::stderr().is_terminal(), done: AtomicUsize::new(0), total }
    }

    /// For work whose caller tells of the progress.
    pub fn hidden() -> Progress {
        Progress { bar: ProgressBar::hidden(), logs: false, done: AtomicUsize::new(0), total: 1 }
    }

    pub fn step(&self) {
        self.bar.inc(1);
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        if self.logs && done * 4 / self.total > (done - 1) * 4 / self.total {
            terminal::tell(&format!("{done} of {} runs done", self.total));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
