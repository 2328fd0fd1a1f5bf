//! What a sweep found. This is the content of results.json, and every other output is made from it.

pub mod capacity;
pub mod comparison;
mod conditions;
pub mod explanation;
pub mod map;
mod traffic;

use std::collections::BTreeMap;

use pgcurve_builds::{SERVER_DEFAULTS, Script, is_honoured};
use pgcurve_models::{
    CLIENT_LOCATION, ELAPSED_S, MAX_WAL_SIZE, RATE, SHARED_BUFFERS, WAIT_EVENT_NAMES, Workload,
};
use serde::{Deserialize, Serialize};

pub use pgcurve_builds::Load;
pub use traffic::HotLine;

use crate::machines::fitted::Widths;
use crate::machines::machine_file::MachineSheet;
use crate::scenario::config::MODELLED;
use crate::scenario::{
    Calibration, Measured, Observed, Role, Scenario, Swept, Variant, is_for_server, load_of,
};
use comparison::Comparison;
use explanation::Explanation;

/// The part of a backend's time in which it waits for a CPU.
pub const RUN_QUEUE: &str = "RunQueue";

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
    /// From `capacity`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacities: Option<capacity::Capacities>,
    /// For an imported scenario.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reality: Option<capacity::Reality>,
}

/// All of the results that is known before the first run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub pgcurve_version: String,
    pub scenario: ScenarioRecord,
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioRecord {
    pub name: String,
    pub title: String,
    /// Of the user's own file, if that is short and needs no workload file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The texts of the short ones, by their names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub machine_files: BTreeMap<String, String>,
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
    /// What the ranges are made from. Files of releases that had none lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub widths: Option<Widths>,
    /// It is there only if the first point is of the same server and load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantRecord {
    pub name: String,
    pub base: Option<String>,
    pub postgres: String,
    /// The version of a real build, which ran in place of the written model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// Its compiler, and the options that bear on its speed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compiled_with: Vec<String>,
    pub settings: BTreeMap<String, String>,
    /// The settings that differ from its release's, and the costs that differ from its machine's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub changes: BTreeMap<String, String>,
    /// The changes of settings at a moment, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    pub machine: MachineSheet,
    pub workload_name: String,
    pub workload: Workload,
    /// The workload is the user's own, whatever its name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_workload_file: bool,
    /// The text and the weight of each pgbench script that the workload stands for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<(String, u32)>,
    /// The SQL that makes their tables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub init: Option<String>,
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
    /// How well the least precise run knows its own throughput. 0.01 is 1% either way.
    pub precision: f64,
    /// That is the precision that was asked for, or better.
    pub settled: bool,
    /// What is impossible about one of the runs, if anything is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken_law: Option<String>,
    /// Why one of the runs was not as long as the settings say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_length: Option<String>,
    /// Where the real server should lie, nine times in ten.
    pub range: Option<(f64, f64)>,
    /// With other draws of the uncertain costs, which all variants share.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drawn_tps: Vec<f64>,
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
    /// The mean number of backends on each wait event. Files of releases that had neither lack these two.
    #[serde(default)]
    pub sessions: BTreeMap<String, f64>,
    /// WAL records, SLRU reads and the like, for each transaction.
    #[serde(default)]
    pub counts: BTreeMap<String, f64>,
    /// Of a real build: the part of `backend_us` that is on a CPU, by function.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub functions_us: BTreeMap<String, f64>,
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
    #[serde(deserialize_with = "endless_if_null")]
    pub mean_ms: f64,
    #[serde(deserialize_with = "endless_if_null")]
    pub p50_ms: f64,
    #[serde(deserialize_with = "endless_if_null")]
    pub p90_ms: f64,
    #[serde(deserialize_with = "endless_if_null")]
    pub p99_ms: f64,
}

impl Latency {
    /// Behind a backlog that never stops growing. What a run measures there is only its own length.
    pub const ENDLESS: Latency = Latency {
        mean_ms: f64::INFINITY,
        p50_ms: f64::INFINITY,
        p90_ms: f64::INFINITY,
        p99_ms: f64::INFINITY,
    };
}

/// JSON has no infinity, and writes it as null.
fn endless_if_null<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(f64::INFINITY))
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
    /// Each length that it reached, in planned lengths, with the throughput that it had measured by then.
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

impl Results {
    /// The sizes of the errors at the published points of one role.
    pub fn errors(&self, role: Role) -> Vec<f64> {
        let has_role =
            |point: &&PointResult| point.measured.as_ref().is_some_and(|m| m.role == role);
        self.points.iter().filter(has_role).filter_map(PointResult::error).map(f64::abs).collect()
    }
}

impl VariantRecord {
    pub fn offered_rate(&self) -> Option<f64> {
        let set = self.settings.get(RATE.key).and_then(|rate| rate.parse().ok());
        set.filter(|&rate: &f64| rate > 0.0).or(self.workload.rate)
    }

    pub fn release_in_words(&self) -> String {
        match (&self.build, self.compiled_with.join(" ").as_str()) {
            (None, _) => self.postgres.clone(),
            (Some(version), "") => format!("{version} (a real build)"),
            (Some(version), words) => format!("{version} (a real build, by {words})"),
        }
    }

    /// Those that a real server needs to be like this one.
    pub fn server_settings(&self) -> BTreeMap<String, String> {
        // The model's defaults of these two are not PostgreSQL's.
        let generous = [SHARED_BUFFERS.key, MAX_WAL_SIZE.key]
            .into_iter()
            .filter(|_| self.build.is_none())
            .filter_map(|key| Some((key, self.settings.get(key)?.as_str())));
        let of_build = SERVER_DEFAULTS.into_iter().filter(|_| self.build.is_some());
        let is_of_server =
            |key: &str| MODELLED.contains(&key) || self.build.is_some() && is_for_server(key);
        let changed = self.changes.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let all = generous.chain(of_build).chain(changed.filter(|it| is_of_server(it.0)));
        all.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// What pgbench would run. A workload file has no SQL.
    pub fn load(&self) -> Option<Load> {
        let script =
            |text: &String, weight: u32| Script { name: String::new(), text: text.clone(), weight };
        let scripts = self.scripts.iter().map(|(text, weight)| script(text, *weight)).collect();
        let built_in = Some(self.workload_name.as_str()).filter(|_| !self.has_workload_file);
        load_of(scripts, built_in, self.init.as_ref().map(|text| script(text, 1)))
    }

    pub fn has_remote_clients(&self) -> bool {
        self.settings.get(CLIENT_LOCATION.key).is_some_and(|location| location == "remote")
    }

    pub fn new(variant: &Variant) -> VariantRecord {
        VariantRecord {
            name: variant.name.clone(),
            base: variant.base.clone(),
            postgres: variant.postgres.clone(),
            build: variant.build.as_ref().map(|it| it.build.version.clone()),
            compiled_with: variant
                .build
                .iter()
                .flat_map(|it| it.build.compiled_with.clone())
                .collect(),
            settings: settings_in_force(variant),
            changes: variant.changes(),
            events: variant.settings.events(),
            machine: variant.sheet.clone(),
            workload_name: variant.workload_name.clone(),
            workload: variant.workload.clone(),
            has_workload_file: variant.workload_path.is_some(),
            scripts: variant.scripts.iter().map(|it| (it.text.clone(), it.weight)).collect(),
            init: variant.init.as_ref().map(|it| it.text.clone()),
            measured: variant.measured.clone(),
        }
    }
}

/// The written model's defaults say nothing of a build's server.
fn settings_in_force(variant: &Variant) -> BTreeMap<String, String> {
    let mut settings = variant.settings_by_key();
    if let Some(subject) = &variant.build {
        settings.retain(|key, _| is_honoured(key) || key == WAIT_EVENT_NAMES.key);
        settings.extend(SERVER_DEFAULTS.map(|(key, value)| (key.to_owned(), value.to_owned())));
        settings.extend(subject.settings.clone());
    }
    settings
}

impl ScenarioRecord {
    pub fn has_idle(&self) -> bool {
        self.idle_clients != [0]
    }

    pub fn is_over_time(&self) -> bool {
        self.sweep.as_deref() == Some(ELAPSED_S.key)
    }

    pub fn variant_of(&self, point: &PointResult) -> Option<&VariantRecord> {
        self.variants.iter().find(|variant| variant.name == point.variant)
    }

    /// Whether a point keeps up with the rate that it is offered, if it is offered one.
    pub fn holds_rate(&self, point: &PointResult) -> Option<bool> {
        Some(point.holds(self.variant_of(point)?.offered_rate()?))
    }

    /// At a given moment a backlog has a given length. Without one it has none.
    pub fn has_endless_backlog(&self, point: &PointResult) -> bool {
        let elapsed_s = self.variant_of(point).and_then(|it| it.settings.get(ELAPSED_S.key));
        let is_of_moment = self.is_over_time() || elapsed_s.is_some_and(|seconds| seconds != "0");
        !is_of_moment && self.holds_rate(point) == Some(false)
    }

    pub fn new(scenario: &Scenario) -> ScenarioRecord {
        ScenarioRecord {
            name: scenario.name.clone(),
            title: scenario.title.clone(),
            text: scenario.text.clone(),
            machine_files: scenario.machine_files.clone(),
            source: scenario.source.clone(),
            notes: scenario.notes.clone(),
            clients: scenario.clients.clone(),
            idle_clients: scenario.idle_clients.clone(),
            seed: scenario.seed.to_string(),
            runs: scenario.runs,
            variants: scenario.variants.iter().map(VariantRecord::new).collect(),
            sweep: scenario.sweep.clone(),
            calibration: scenario.calibration.clone(),
            widths: Some(scenario.widths.clone()),
            observed: scenario.observed.clone().filter(|_| scenario.is_as_observed),
        }
    }
}

impl PointResult {
    /// Each activity of the backends, with its microseconds a transaction and its share.
    pub fn time_shares(&self) -> impl Iterator<Item = (&str, f64, f64)> {
        let whole: f64 = self.backend_us.values().sum();
        self.backend_us.iter().map(move |(activity, &us)| (activity.as_str(), us, us / whole))
    }

    /// The state that most backends are in, with how many those are.
    pub fn commonest_state(&self) -> Option<(&String, &f64)> {
        self.sessions.iter().max_by(|a, b| a.1.total_cmp(b.1))
    }

    /// Its range, or in a file that has none from the lowest run to the highest.
    pub fn band(&self) -> (f64, f64) {
        self.range.unwrap_or((self.tps_low, self.tps_high))
    }

    /// Whether it keeps up with an offered rate, as far as random arrivals let a run tell.
    pub fn holds(&self, rate: f64) -> bool {
        self.tps >= rate * (1.0 - self.failure_share()) * (1.0 - self.arrival_noise())
    }

    /// Of the transactions that were begun. They are dealt with, but `tps` leaves them out.
    pub fn failure_share(&self) -> f64 {
        let begun: f64 = self.transactions.iter().map(|kind| kind.share).sum();
        let failed = self.transactions.iter().map(|kind| kind.share * kind.failure_share);
        failed.sum::<f64>() / begun.max(f64::MIN_POSITIVE)
    }

    /// Whether it does more than is offered, because arrivals from earlier are waiting.
    pub fn catches_up(&self, rate: f64) -> bool {
        self.tps > rate * (1.0 + self.arrival_noise())
    }

    fn arrival_noise(&self) -> f64 {
        const DEVIATIONS: f64 = 3.0;
        let fewest = self.runs.iter().map(|run| run.transactions).min().unwrap_or(1);
        DEVIATIONS / (fewest as f64).sqrt()
    }

    /// How far the simulation is from the published point. 0.1 is 10% too high.
    pub fn error(&self) -> Option<f64> {
        self.measured.as_ref().map(|measured| self.tps / measured.tps - 1.0)
    }
}
