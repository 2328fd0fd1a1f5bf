//! A scenario: the variants to compare, and the client counts to try them at.

mod adjust;
mod builds;
mod carrying;
pub mod config;
mod file;
mod memory;
mod options;
pub mod range;
mod resolve;
mod scripts;
mod source_names;
mod variants;
mod writing;

use std::collections::BTreeMap;
use std::path::PathBuf;

use pgcurve_builds::{Script, Subject};
use pgcurve_models::{
    CLIENT_CPUS, CLIENT_LOCATION, CLIENT_TRANSPORT, CPU_FACTOR, Extra, POOLER, PRECISION,
    RUN_LENGTH, SECONDS, STEPS_MAX, STRETCH_MAX, Settings, TRANSACTIONS, WARM_UP, Workload,
    all_settings,
};
use pgcurve_sim::{Machine, Topology};
use serde::{Deserialize, Serialize};

pub use adjust::extra_in_words;
pub(crate) use builds::{is_for_server, load_of};
pub use file::{SHORTHANDS, ScenarioFile};
pub use options::{Options, program, quoted};
pub use scripts::{Scripts, TRANSLATOR};
pub use source_names::constant_of;
pub use variants::{PATCHED, read_workload};
pub use writing::{Fields, Written};

use crate::machines::fitted::Widths;
use crate::machines::machine_file::MachineSheet;

pub const CLIENTS_MAX: u32 = 50_000;
pub const IDLE_CLIENTS_MAX: u32 = 250_000;

/// Whether a setting says for how long to simulate, not what.
pub fn is_run_length(key: &str) -> bool {
    [&TRANSACTIONS, &SECONDS, &RUN_LENGTH, &WARM_UP, &PRECISION, &STRETCH_MAX, &STEPS_MAX]
        .iter()
        .any(|setting| setting.key == key)
}

/// A scenario with every name looked up and every value checked.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub title: String,
    pub has_own_title: bool,
    /// Of the user's file, if a mail can carry it.
    pub text: Option<String>,
    /// The same, by their names.
    pub machine_files: BTreeMap<String, String>,
    /// Who measured the published points.
    pub source: Option<String>,
    pub notes: Vec<String>,
    pub clients: Vec<u32>,
    pub idle_clients: Vec<u32>,
    pub seed: u64,
    pub runs: u32,
    pub variants: Vec<Variant>,
    /// The setting on the x axis.
    pub sweep: Option<String>,
    pub calibration: Option<Calibration>,
    pub widths: Widths,
    /// Each point is also run with other draws of the uncertain costs, for the ranges of the gains.
    pub draws_costs: bool,
    pub observed: Option<Observed>,
    /// No option has changed the server or the load that was observed.
    pub is_as_observed: bool,
    /// What was not taken over from the server's configuration.
    pub remarks: Vec<String>,
    /// The settings that have PostgreSQL's default because a configuration leaves them out.
    pub implied: Vec<&'static str>,
}

/// What the server did that a scenario was imported from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub rate: Option<f64>,
    /// The mean number of sessions on each wait event.
    pub waits: BTreeMap<String, f64>,
    /// They were sampled under that rate.
    pub is_same_load: bool,
    /// How often the sessions were sampled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub polls: Option<f64>,
    /// The server's totals that the workload does not reproduce, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmatched: Vec<String>,
}

/// How well `calibrate` could pin the costs down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The typical error at the measured points. 0.1 is 10%.
    pub misfit: f64,
    /// Factors on the fitted costs, at the edges of what the measurements allow.
    pub alternatives: Vec<BTreeMap<String, f64>>,
    /// The command line has put another machine under the fitted costs.
    pub on_another_machine: bool,
}

/// A variant's place in a sweep over a setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Swept {
    /// The name of the variant that is swept.
    pub curve: String,
    pub value: String,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: String,
    /// The variant that this one is a change to.
    pub base: Option<String>,
    pub postgres: String,
    /// It really runs, in place of the written model.
    pub build: Option<Subject>,
    pub settings: Settings,
    pub sheet: MachineSheet,
    pub machine: Machine,
    pub workload_name: String,
    pub workload: Workload,
    pub measured: Vec<Measured>,
    pub swept: Option<Swept>,
    /// Where the machine and the workload were read from, unless they are built in.
    pub machine_path: Option<PathBuf>,
    pub workload_path: Option<PathBuf>,
    /// Of the workload's extras, those that the scenario added.
    pub added_extras: Vec<Extra>,
    /// The pgbench scripts that take the place of a workload, and the SQL that makes the tables.
    pub scripts: Vec<Script>,
    pub init: Option<Script>,
    /// What the workload lacks of the pgbench scripts that it was made from.
    pub remarks_on_scripts: Vec<String>,
}

/// A published point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub clients: u32,
    pub idle_clients: u32,
    pub tps: f64,
    pub tps_low: Option<f64>,
    pub tps_high: Option<f64>,
    pub role: Role,
}

impl Scenario {
    /// Its most clients and idle connections.
    pub fn highest_load(&self) -> (u32, u32) {
        let highest = |counts: &[u32]| counts.last().copied().unwrap_or_default();
        (highest(&self.clients), highest(&self.idle_clients))
    }

    /// The build that a variant is measured against: its base if it is a patch to that, or else the
    /// last before it. It must have the same machine and work, and differ in software or settings alone.
    pub fn earlier_build(&self, place: usize) -> Option<usize> {
        let own = &self.variants[place];
        let is_alike = |other: &Variant| other.sheet == own.sheet && other.does_same_work(own);
        let is_base = |other: &Variant| {
            Some(&other.name) == own.base.as_ref()
                && other.postgres == own.postgres
                && is_alike(other)
        };
        let mut before = self.variants[..place].iter();
        let earlier = before.clone().position(is_base);
        let differs = |other: &usize| {
            let other = &self.variants[*other];
            own.switches() != other.switches() || own.build != other.build
        };
        earlier.or_else(|| before.rposition(is_alike)).filter(differs)
    }
}

/// Whether some cost was adjusted to match a published point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Fitted,
    Predicted,
}

impl Variant {
    /// No client can run on the machine of a managed database.
    pub(crate) fn is_managed(&self) -> bool {
        self.machine_path.is_none() && crate::machines::cloud::is_managed(&self.sheet.name)
    }

    /// The part of its machine that it uses.
    pub fn topology_in_use(&self) -> Topology {
        self.settings.confine(&self.machine).as_ref().unwrap_or(&self.machine).topology().clone()
    }

    /// Whether the two differ only in name.
    pub fn is_same_model(&self, other: &Variant) -> bool {
        self.sheet == other.sheet
            && self.build == other.build
            && self.workload == other.workload
            && self.settings_by_key() == other.settings_by_key()
            && self.settings.events() == other.settings.events()
    }

    /// Whether the two differ at most in the server and its machine.
    pub fn does_same_work(&self, other: &Variant) -> bool {
        let work = |variant: &Variant| {
            let options = SHORTHANDS.into_iter().chain([&CLIENT_LOCATION, &CLIENT_TRANSPORT]);
            let options: Vec<String> =
                options.map(|setting| variant.settings.text(setting)).collect();
            (variant.workload.as_asked(&variant.settings), options)
        };
        work(self) == work(other)
    }

    /// The settings that make a build what it is.
    fn switches(&self) -> BTreeMap<String, String> {
        let mut settings = self.settings_by_key();
        settings.retain(|key, _| {
            !is_run_length(key) && ![CPU_FACTOR.key, CLIENT_CPUS.key].contains(&key.as_str())
        });
        settings
    }

    /// What a setting lacks here, in words that follow "without".
    pub fn lack_of(&self, setting: &pgcurve_models::Setting) -> Option<String> {
        // What a build's scripts do is not known.
        let is_unknown = self.leaves_to_server(setting.key) && !self.scripts.is_empty();
        pgcurve_models::lack_of(setting, &self.settings, &self.workload, &self.machine)
            .filter(|_| !is_unknown)
    }

    pub fn offered_rate(&self) -> Option<f64> {
        self.workload.under(&self.settings).ok()?.rate
    }

    /// Whether it gets slower by itself as time goes by.
    pub fn piles_up(&self) -> bool {
        pgcurve_models::piles_up(&self.workload, &self.settings)
    }

    /// Those that its settings leave it.
    pub fn cpus(&self) -> u32 {
        self.topology_in_use().online_cpus() as u32
    }

    pub fn memory_gb(&self) -> f64 {
        self.machine.costs().ram_gb
    }

    /// It has a pooler, and nobody has chosen the size of the pool.
    pub fn has_open_pool(&self) -> bool {
        let mut direct = self.settings.clone();
        direct.set(&POOLER, POOLER.default).expect("it is the default");
        self.pool_size().is_some()
            && pgcurve_models::pool_size_of(&self.workload, &direct).is_none()
    }

    pub fn pool_size(&self) -> Option<u32> {
        pgcurve_models::pool_size_of(&self.workload, &self.settings)
    }

    pub fn family(&self) -> Option<&str> {
        self.sheet.processor.as_deref()
    }

    /// Every setting as text.
    pub fn settings_by_key(&self) -> BTreeMap<String, String> {
        all_settings().into_iter().map(|(_, s)| (s.key.to_owned(), self.settings.text(s))).collect()
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Role::Fitted { "fitted" } else { "predicted" })
    }
}
