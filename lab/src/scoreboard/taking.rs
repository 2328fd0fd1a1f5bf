//! How a figure of the scoreboard is found.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use pgcurve::validation::{Selection, Validation, is_gain_matched};
use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::plan::Plan;
use pgcurve_experiment::results::{PointResult, TransactionResult};
use pgcurve_experiment::scenario::{Role, Scenario};
use pgcurve_experiment::sweep::Runner;
use serde::{Deserialize, Serialize};

use super::hardware::Benchmark;
use super::twins::{Agreement, Twins};
use crate::Failure;
use crate::runs::scenario_of;

const OF_THE_REAL_SERVER: &str = "target/real-server.json";

/// A `run` is the arguments of `pgcurve run`, and `--blind`.
#[derive(Serialize, Deserialize)]
pub enum How {
    /// The figure of this name in `pgcurve validate`.
    Validation(String),
    /// The same over the studies of `pgcurve validate --quick`.
    QuickValidation(String),
    /// Of the points that nothing was fitted to.
    MedianError {
        runs: Vec<String>,
    },
    WorstError {
        runs: Vec<String>,
    },
    /// The share of the published gains, between the two variants of each, that have about their size.
    GainsMatched(Vec<Versus>),
    /// At a variant and a count of clients, and over that at another if one is given.
    Reading {
        run: String,
        what: Quantity,
        at: (String, u32),
        over: Option<(String, u32)>,
    },
    Hardware(Benchmark),
    Twins(Agreement),
    /// The figure of this name that `make real`, `make incidents` or `make bench-builds` has left.
    RealServer(String),
}

#[derive(Serialize, Deserialize)]
pub struct Versus {
    run: String,
    of: String,
    over: String,
}

#[derive(Serialize, Deserialize)]
pub enum Quantity {
    Tps,
    /// A lock, and one of its counters as `locks.csv` names it.
    PerSecond(String, String),
    /// The exclusive takings of a lock, with the conditional ones.
    ExclusivePerTransaction(String),
    /// Of a kind of transaction.
    MeanSeconds(String),
    P90Seconds(String),
}

impl Quantity {
    fn at(&self, point: &PointResult) -> Option<f64> {
        let kind =
            |name: &str| point.transactions.iter().find(|it: &&TransactionResult| it.name == name);
        Some(match self {
            Quantity::Tps => point.tps,
            Quantity::PerSecond(lock, counter) => {
                serde_json::to_value(point.locks.get(lock)?).ok()?[counter].as_f64()? * point.tps
            }
            Quantity::ExclusivePerTransaction(lock) => {
                point.locks.get(lock).map(|rates| rates.exacq + rates.conditional)?
            }
            Quantity::MeanSeconds(name) => kind(name)?.latency.mean_ms / 1e3,
            Quantity::P90Seconds(name) => kind(name)?.latency.p90_ms / 1e3,
        })
    }
}

pub struct Taker<'a> {
    runner: &'a Runner,
    plan: Plan,
    out: Folder,
    /// The figures of each validation so far, by whether it was a quick one and by its seed.
    validations: BTreeMap<(bool, u64), BTreeMap<&'static str, f64>>,
    twins: Option<Twins>,
}

impl<'a> Taker<'a> {
    pub fn new(runner: &'a Runner, out: &Path) -> Result<Taker<'a>, Failure> {
        let (plan, out) = (Plan::built_in()?, Folder::prepare(out, &[])?);
        Ok(Taker { runner, plan, out, validations: BTreeMap::new(), twins: None })
    }

    /// Nothing, if there is no such figure or its published table is not at hand.
    pub fn take(&mut self, how: &How, seed: u64) -> Result<Option<f64>, Failure> {
        Ok(match how {
            How::Validation(name) => self.validation(false, seed)?.get(name.as_str()).copied(),
            How::QuickValidation(name) => self.validation(true, seed)?.get(name.as_str()).copied(),
            How::MedianError { runs } => Some(median(self.errors(runs, seed)?)),
            How::WorstError { runs } => self.errors(runs, seed)?.into_iter().reduce(f64::max),
            How::GainsMatched(pairs) => {
                let mut matches = Vec::new();
                for pair in pairs {
                    matches.extend(self.matches(pair, seed)?);
                }
                Some(matches.iter().filter(|&&it| it).count() as f64 / matches.len() as f64)
            }
            How::Reading { run, what, at, over } => {
                let scenario = &scenario_of(run, seed)?;
                let base =
                    over.as_ref().map_or(Ok(Some(1.0)), |it| self.read(scenario, what, it))?;
                self.read(scenario, what, at)?.zip(base).map(|(own, base)| own / base)
            }
            How::Hardware(benchmark) => benchmark.figure(),
            How::Twins(agreement) => {
                let twins = self
                    .twins
                    .take()
                    .map_or_else(|| Twins::run(self.runner, self.out.path()), Ok)?;
                Some(self.twins.insert(twins).figure(*agreement))
            }
            How::RealServer(name) => match fs::read(OF_THE_REAL_SERVER) {
                Ok(bytes) => serde_json::from_slice::<BTreeMap<String, f64>>(&bytes)?.remove(name),
                Err(_) => None,
            },
        })
    }

    fn validation(&mut self, is_quick: bool, seed: u64) -> Result<&BTreeMap<&str, f64>, Failure> {
        if !self.validations.contains_key(&(is_quick, seed)) {
            let selection = if is_quick { Selection::Quick { seed } } else { Selection::Whole };
            let validation = Validation::run(self.runner, &self.plan, &selection)?;
            if !is_quick {
                validation.write(&self.out)?;
            }
            self.validations.insert((is_quick, seed), validation.figures());
        }
        Ok(&self.validations[&(is_quick, seed)])
    }

    fn errors(&self, runs: &[String], seed: u64) -> Result<Vec<f64>, Failure> {
        let mut errors = Vec::new();
        for run in runs {
            errors.extend(self.runner.simulate(&scenario_of(run, seed)?)?.errors(Role::Predicted));
        }
        Ok(errors)
    }

    fn matches(&self, pair: &Versus, seed: u64) -> Result<Vec<bool>, Failure> {
        let results = self.runner.simulate(&scenario_of(&pair.run, seed)?)?;
        let curve = |name| results.points.iter().filter(move |point| &point.variant == name);
        let is_matched = |point: &PointResult| {
            let base = curve(&pair.over).find(|base| base.clients == point.clients)?;
            let measured = point.measured.as_ref()?.tps / base.measured.as_ref()?.tps;
            is_gain_matched(measured - 1.0, point.tps / base.tps - 1.0)
        };
        Ok(curve(&pair.of).filter_map(is_matched).collect())
    }

    fn read(
        &self,
        scenario: &Scenario,
        what: &Quantity,
        (variant, clients): &(String, u32),
    ) -> Result<Option<f64>, Failure> {
        let mut points = scenario.points();
        points.retain(|point| (&point.variant.name, point.clients) == (variant, *clients));
        Ok(self.runner.measure(scenario, &points)?.first().and_then(|point| what.at(point)))
    }
}
