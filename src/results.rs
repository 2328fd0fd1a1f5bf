//! What a sweep found. This is the content of results.json, and every other output is made from it.

mod traffic;

use std::collections::BTreeMap;

use pgcurve_models::{LockCounts, Measurement, Responses, Workload};
use serde::{Deserialize, Serialize};

pub use traffic::HotLine;

use crate::caveats;
use crate::comparison::{self, Comparison};
use crate::explanation::Explanation;
use crate::machine_file::MachineSheet;
use crate::scenario::{Calibration, Measured, Role, Scenario, Swept, Variant};
use crate::statistics::median;
use crate::sweep::Point;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub pgcurve_version: String,
    pub scenario: ScenarioRecord,
    /// Where these results go beyond what was validated.
    pub caveats: Vec<String>,
    pub points: Vec<PointResult>,
    pub comparisons: Vec<Comparison>,
    /// From `explain`.
    pub explanations: Vec<Explanation>,
}

/// All of the results that is known before the first run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pgcurve_version: String,
    scenario: ScenarioRecord,
    caveats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioRecord {
    pub name: String,
    pub title: String,
    pub source: Option<String>,
    pub notes: Vec<String>,
    pub clients: Vec<u32>,
    pub idle_clients: Vec<u32>,
    /// 64-bit numbers are text, because many readers of JSON would round them.
    pub seed: String,
    pub runs: u32,
    pub variants: Vec<VariantRecord>,
    pub sweep: Option<String>,
    pub calibration: Option<Calibration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantRecord {
    pub name: String,
    pub base: Option<String>,
    pub postgres: String,
    pub settings: BTreeMap<String, String>,
    pub machine: MachineSheet,
    pub workload_name: String,
    pub workload: Workload,
    pub measured: Vec<Measured>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PointResult {
    pub variant: String,
    pub clients: u32,
    pub idle_clients: u32,
    /// The median, lowest and highest of the runs.
    pub tps: f64,
    pub tps_low: f64,
    pub tps_high: f64,
    /// How well the median run knows its own throughput. 0.01 is 1% either way.
    pub precision: f64,
    /// That is the precision that was asked for, or better.
    pub settled: bool,
    /// In a calibrated scenario, where the real server should lie.
    pub range: Option<(f64, f64)>,
    pub swept: Option<Swept>,
    pub latency: Latency,
    /// New-order transactions committed a minute, for a workload that has them.
    pub notpm: Option<f64>,
    /// The share of the time that each resource was busy.
    pub utilisation: BTreeMap<String, f64>,
    pub transactions: Vec<TransactionResult>,
    pub measured: Option<Measured>,
    pub locks: BTreeMap<String, LockRates>,
    /// Microseconds of a backend's time for each transaction, by what it was doing.
    pub backend_us: BTreeMap<String, f64>,
    pub hot_lines: Vec<HotLine>,
    /// Transfers for each transaction, from each socket to each. On one socket, between its caches.
    pub traffic: Vec<Vec<f64>>,
    pub runs: Vec<RunRecord>,
}

/// One kind of transaction, over all runs: its share of the mix, and how its attempts ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransactionResult {
    pub name: String,
    pub share: f64,
    pub rollback_share: f64,
    /// Lost to deadlocks and serialization failures.
    pub failure_share: f64,
    pub latency: Latency,
}

/// Each figure is the median of the runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub mean_ms: f64,
    pub p50_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
}

/// Counts for each transaction, over all runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LockRates {
    pub shacq: f64,
    pub exacq: f64,
    pub blk: f64,
    pub spindelay: f64,
    pub dequeue_self: f64,
    pub conditional: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub seed: String,
    pub fingerprint: String,
    pub seconds: f64,
    pub transactions: u64,
    pub tps: f64,
    pub precision: f64,
    /// Each length that it reached, in planned lengths, with the throughput up to there.
    pub stages: Vec<(u64, f64)>,
}

impl RunRecord {
    pub fn stretch(&self) -> u64 {
        self.stages.last().map_or(1, |stage| stage.0)
    }

    /// Over the longest length that both reached, so that both did the same work.
    pub fn tps_over(&self, base: &RunRecord) -> f64 {
        let shared = self.stages.iter().zip(&base.stages).rfind(|(own, base)| own.0 == base.0);
        shared.map_or(self.tps / base.tps, |(own, base)| own.1 / base.1)
    }
}

impl Basis {
    pub fn new(scenario: &Scenario) -> Basis {
        Basis {
            pgcurve_version: env!("CARGO_PKG_VERSION").to_owned(),
            scenario: ScenarioRecord::new(scenario),
            caveats: caveats::of(scenario),
        }
    }
}

impl Results {
    pub fn new(basis: Basis, points: Vec<PointResult>) -> Results {
        let Basis { pgcurve_version, scenario, mut caveats } = basis;
        caveats.extend(caveats::unsettled(&points));
        caveats.extend(caveats::spinning(&points));
        Results {
            format: FORMAT,
            pgcurve_version,
            comparisons: comparison::of(&scenario, &points),
            scenario,
            caveats,
            explanations: Vec::new(),
            points,
        }
    }

    /// The sizes of the errors at the published points of one role.
    pub fn errors(&self, role: Role) -> Vec<f64> {
        let has_role =
            |point: &&PointResult| point.measured.as_ref().is_some_and(|m| m.role == role);
        self.points.iter().filter(has_role).filter_map(PointResult::error).map(f64::abs).collect()
    }
}

impl VariantRecord {
    pub fn new(variant: &Variant) -> VariantRecord {
        VariantRecord {
            name: variant.name.clone(),
            base: variant.base.clone(),
            postgres: variant.postgres.clone(),
            settings: variant.settings_by_key(),
            machine: variant.sheet.clone(),
            workload_name: variant.workload_name.clone(),
            workload: variant.workload.clone(),
            measured: variant.measured.clone(),
        }
    }
}

impl ScenarioRecord {
    pub fn has_idle(&self) -> bool {
        self.idle_clients != [0]
    }

    fn new(scenario: &Scenario) -> ScenarioRecord {
        ScenarioRecord {
            name: scenario.name.clone(),
            title: scenario.title.clone(),
            source: scenario.source.clone(),
            notes: scenario.notes.clone(),
            clients: scenario.clients.clone(),
            idle_clients: scenario.idle_clients.clone(),
            seed: scenario.seed.to_string(),
            runs: scenario.runs,
            variants: scenario.variants.iter().map(VariantRecord::new).collect(),
            sweep: scenario.sweep.clone(),
            calibration: scenario.calibration.clone(),
        }
    }
}

impl PointResult {
    pub fn new(scenario: &Scenario, point: Point, runs: &[Measurement]) -> PointResult {
        let Point { variant, clients, idle_clients } = point;
        let (runs, alternatives) = runs.split_at(scenario.runs as usize);
        let transactions = runs.iter().map(|run| run.responses.count).sum::<u64>() as f64;
        let mut locks: BTreeMap<String, LockRates> = BTreeMap::new();
        let mut backend_us: BTreeMap<String, f64> = BTreeMap::new();
        for run in runs {
            for (name, counts) in &run.locks {
                locks.entry((*name).to_owned()).or_default().add(counts, transactions);
            }
            for (reason, seconds) in &run.backend_seconds {
                *backend_us.entry(reason.clone()).or_default() += seconds * 1e6 / transactions;
            }
        }
        let record = |(run, measurement): (u32, &Measurement)| RunRecord {
            seed: scenario.seed_of_run(run).to_string(),
            fingerprint: format!("{:016x}", measurement.fingerprint),
            seconds: measurement.seconds,
            transactions: measurement.responses.count,
            tps: measurement.tps(),
            precision: measurement.precision,
            stages: measurement.stages.clone(),
        };
        let typical_use = |(index, (resource, _)): (usize, &(&str, f64))| {
            ((*resource).to_owned(), median(runs.iter().map(|run| run.utilisation[index].1)))
        };
        let mut by_precision: Vec<&Measurement> = runs.iter().collect();
        by_precision.sort_by(|a, b| a.precision.total_cmp(&b.precision));
        let typical_run = by_precision[runs.len() / 2];
        let rates = || runs.iter().map(Measurement::tps);
        let is_here = |m: &&Measured| (m.clients, m.idle_clients) == (clients, idle_clients);
        let measured = variant.measured.iter().find(is_here).cloned();
        let range = |calibration: &Calibration| {
            let shifts = alternatives.iter().map(|other| other.tps() / runs[0].tps());
            let was_fitted = measured.as_ref().is_some_and(|m| m.role == Role::Fitted);
            calibration.range(median(rates()), shifts, was_fitted)
        };
        PointResult {
            range: scenario.calibration.as_ref().map(range),
            swept: variant.swept.clone(),
            variant: variant.name.clone(),
            clients,
            idle_clients,
            tps: median(rates()),
            tps_low: rates().fold(f64::INFINITY, f64::min),
            tps_high: rates().fold(0.0, f64::max),
            precision: typical_run.precision,
            settled: typical_run.has_settled,
            latency: Latency::of(runs.iter().map(|run| &run.responses)),
            notpm: variant.workload.notpm_of.as_ref().map(|name| {
                let per_minute = |run: &Measurement| {
                    let counts = run
                        .transactions
                        .iter()
                        .filter(|kind| &kind.0 == name)
                        .map(|(_, kind)| kind.count - kind.rollbacks);
                    counts.sum::<u64>() as f64 / run.seconds * 60.0
                };
                median(runs.iter().map(per_minute))
            }),
            utilisation: runs[0].utilisation.iter().enumerate().map(typical_use).collect(),
            transactions: (0..runs[0].transactions.len())
                .map(|kind| TransactionResult::new(runs, kind))
                .collect(),
            measured,
            locks,
            backend_us,
            hot_lines: HotLine::hottest(runs, transactions),
            traffic: traffic::between(runs, transactions),
            runs: (0..).zip(runs).map(record).collect(),
        }
    }

    /// Each activity of the backends, with its microseconds a transaction and its share.
    pub fn time_shares(&self) -> impl Iterator<Item = (&str, f64, f64)> {
        let whole: f64 = self.backend_us.values().sum();
        self.backend_us.iter().map(move |(activity, &us)| (activity.as_str(), us, us / whole))
    }

    /// A calibrated range, or else from the lowest run to the highest.
    pub fn band(&self) -> (f64, f64) {
        self.range.unwrap_or((self.tps_low, self.tps_high))
    }

    /// How far the simulation is from the published point. 0.1 is 10% too high.
    pub fn error(&self) -> Option<f64> {
        self.measured.as_ref().map(|measured| self.tps / measured.tps - 1.0)
    }
}

impl TransactionResult {
    fn new(runs: &[Measurement], kind: usize) -> TransactionResult {
        let own = || runs.iter().map(|run| &run.transactions[kind].1);
        let total = |count: fn(&Responses) -> u64| own().map(count).sum::<u64>() as f64;
        let begun = total(|kind| kind.count + kind.failures);
        let all_begun: u64 =
            runs.iter().map(|run| run.responses.count + run.responses.failures).sum();
        TransactionResult {
            name: runs[0].transactions[kind].0.clone(),
            share: begun / all_begun as f64,
            rollback_share: total(|kind| kind.rollbacks) / begun.max(1.0),
            failure_share: total(|kind| kind.failures) / begun.max(1.0),
            latency: Latency::of(own()),
        }
    }
}

impl Latency {
    fn of<'a>(runs: impl Iterator<Item = &'a Responses> + Clone) -> Latency {
        let typical = |figure: fn(&Responses) -> f64| median(runs.clone().map(figure));
        Latency {
            mean_ms: typical(|run| run.mean_ms),
            p50_ms: typical(|run| run.p50_ms),
            p90_ms: typical(|run| run.p90_ms),
            p99_ms: typical(|run| run.p99_ms),
        }
    }
}

impl LockRates {
    fn add(&mut self, counts: &LockCounts, transactions: f64) {
        self.shacq += counts.shacq as f64 / transactions;
        self.exacq += counts.exacq as f64 / transactions;
        self.blk += counts.blk as f64 / transactions;
        self.spindelay += counts.spindelay as f64 / transactions;
        self.dequeue_self += counts.dequeue_self as f64 / transactions;
        self.conditional += counts.conditional as f64 / transactions;
    }
}
