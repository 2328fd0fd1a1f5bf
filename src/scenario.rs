//! A scenario: the variants to compare, and the client counts to try them at.

mod file;
mod options;
mod resolve;

use std::collections::BTreeMap;

use pgcurve_models::{Settings, Workload, all_settings};
use pgcurve_sim::Machine;
use serde::{Deserialize, Serialize};

pub use options::Options;
pub use resolve::read_workload;

use crate::machine_file::MachineSheet;

/// The settings that say for how long to simulate, not what.
pub const RUN_LENGTH_KEYS: [&str; 3] = ["transactions", "seconds", "warm_up"];

/// A scenario with every name looked up and every value checked.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub title: String,
    /// Who measured the published points.
    pub source: Option<String>,
    pub notes: Vec<String>,
    pub clients: Vec<u32>,
    pub idle_clients: Vec<u32>,
    pub seed: u64,
    pub runs: u32,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: String,
    /// The variant that this one is a change to.
    pub base: Option<String>,
    pub postgres: String,
    pub settings: Settings,
    pub sheet: MachineSheet,
    pub machine: Machine,
    pub workload_name: String,
    pub workload: Workload,
    pub measured: Vec<Measured>,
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

/// Whether some cost was adjusted to match a published point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Fitted,
    Predicted,
}

impl Variant {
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
