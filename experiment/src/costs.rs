//! The one registry of costs: those of the machine, and those of PostgreSQL's steps.

use std::sync::LazyLock;

use pgcurve_models::{Setting, SettingKind, all_settings};
use pgcurve_sim::{CostInfo, Costs};

/// The factor by which a user's machine may differ from its description, unless more is known.
pub const USUAL_DOUBT: f64 = 3.0;
const DOUBTS: [(&str, f64); 8] = [
    ("core_speed", 2.0),
    ("log_flush_us", 8.0),
    ("light_idle_exit_us", 6.0),
    ("guest_wake_us", 4.0),
    ("guest_kernel_factor", 1.6),
    ("crowding", 1.6),
    ("far_occupancy", 1.5),
    ("io_call_us", 2.5),
];
/// How the keys of the disks, the network and the memory begin.
const OF_AN_INSTALLATION: [&str; 5] = ["log_", "disk_", "network_", "ram_", "remote_"];

static ALL: LazyLock<Vec<Cost>> = LazyLock::new(|| {
    let of_steps = all_settings().into_iter().filter_map(|(_, setting)| Cost::of_step(setting));
    Costs::ALL.iter().map(Cost::of_machine).chain(of_steps).collect()
});

/// What a cost's value belongs to, and so where it may be carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One of PostgreSQL's steps, on the reference core. It holds on every machine.
    Step,
    /// A machine has its own, or else that of its processor family, or else the shared one.
    Processor,
    /// It stays the user's when the processor changes.
    Installation,
}

pub struct Cost {
    /// Its unit comes last.
    pub key: &'static str,
    pub doc: &'static str,
    pub scope: Scope,
    /// What was known before any fit.
    pub prior: f64,
    /// Of the prior. A step's is in its `doc`.
    pub origin: Option<&'static str>,
    /// The values that it takes.
    pub range: (f64, f64),
    /// The factor by which it is uncertain on a user's machine.
    pub doubt: f64,
}

impl Cost {
    pub fn all() -> &'static [Cost] {
        &ALL
    }

    pub fn named(key: &str) -> Option<&'static Cost> {
        ALL.iter().find(|cost| cost.key == key)
    }

    /// Those that a machine file may give.
    pub fn of_machines() -> impl Iterator<Item = &'static Cost> + Clone {
        ALL.iter().filter(|cost| cost.scope != Scope::Step)
    }

    pub fn of_machines_named(key: &str) -> Option<&'static Cost> {
        Cost::named(key).filter(|cost| cost.scope != Scope::Step)
    }

    fn of_machine(&CostInfo { key, doc, range, default, origin }: &CostInfo) -> Cost {
        let is_installed = OF_AN_INSTALLATION.iter().any(|start| key.starts_with(start));
        let scope = if is_installed { Scope::Installation } else { Scope::Processor };
        let doubt = DOUBTS.iter().find(|it| it.0 == key).map_or(USUAL_DOUBT, |it| it.1);
        Cost { key, doc, scope, prior: default, origin: Some(origin), range, doubt }
    }

    fn of_step(setting: &Setting) -> Option<Cost> {
        let (SettingKind::Number(min, max), Some(_)) = (setting.kind, setting.plausible) else {
            return None;
        };
        let Setting { key, doc, default, .. } = *setting;
        let (scope, prior, range) = (Scope::Step, default.parse().ok()?, (min, max));
        Some(Cost { key, doc, scope, prior, origin: None, range, doubt: USUAL_DOUBT })
    }
}
