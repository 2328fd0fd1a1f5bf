//! The points of a scenario, and how they are run.

mod draws;
mod journal;
mod parallel;
mod runner;
pub mod shards;
mod summing;

use std::collections::BTreeMap;

use pgcurve_models::{Experiment, Measurement, RunError};
use pgcurve_sim::{Timeline, mix};

pub use parallel::{Jobs, in_parallel};
pub use runner::Runner;

use crate::base::numbers::counted;
use crate::input::InputError;
use crate::scenario::{Scenario, Variant};

/// An offered rate that no server reaches, so that it runs flat out.
pub const ENDLESS_RATE: f64 = 1e9;

/// One variant at one load.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub variant: &'a Variant,
    pub clients: u32,
    pub idle_clients: u32,
}

/// A run that gave no measurement.
#[derive(Debug, thiserror::Error)]
#[error("{variant}, {}, {idle_clients} idle, run {run} of seed {seed}: {cause}", counted(*.clients, "client"))]
pub struct SweepError {
    variant: String,
    clients: u32,
    idle_clients: u32,
    run: u32,
    seed: u64,
    pub cause: RunError,
}

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
pub enum QuestionError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Sweep(#[from] SweepError),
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

    pub fn simulations_of_a_point(&self) -> u32 {
        self.runs + self.alternatives().len() as u32
    }

    /// Every point shares it, which is what pairs the variants' runs.
    pub fn seed_of_run(&self, run: u32) -> u64 {
        mix(self.seed, run.into())
    }
}

impl<'a> Point<'a> {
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

    /// On the written model or on a real build. Nothing above this knows which.
    pub fn run(self, seed: u64) -> Result<Measurement, RunError> {
        let experiment = self.experiment(seed);
        self.variant.build.as_ref().map_or_else(|| experiment.run(), |build| build.run(&experiment))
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
