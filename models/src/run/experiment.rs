//! What to simulate.

use pgcurve_sim::Machine;

use crate::base::settings::Settings;
use crate::workload::Workload;

/// A run to simulate.
#[derive(Clone, Copy, Debug)]
pub struct Experiment<'a> {
    /// The server's hardware.
    pub machine: &'a Machine,
    /// The release, its configuration and the benchmark's options.
    pub settings: &'a Settings,
    /// What the clients do.
    pub workload: &'a Workload,
    /// Connections that run transactions: at least one.
    pub clients: u32,
    /// Connections that do nothing.
    pub idle_clients: u32,
    /// The same seed gives the same run.
    pub seed: u64,
}
