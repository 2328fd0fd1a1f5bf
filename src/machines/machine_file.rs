//! Machine files: a topology, and each cost with its origin.

use std::collections::BTreeMap;

use pgcurve_sim::{CostInfo, Costs, Machine, Topology};
use serde::{Deserialize, Serialize};

use crate::input::{Entries, InputError, Kind, Retired, Scalar, Source};

pub const SET_FOR_THIS_RUN: &str = "set for this run";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Machine")]
struct MachineFile {
    format: Scalar,
    #[serde(default)]
    description: String,
    /// A built-in machine that gives whatever this file leaves out.
    like: Option<Scalar>,
    topology: Option<Topology>,
    reported: Option<Counts>,
    #[serde(default)]
    costs: Entries<Figure>,
}

/// What the operating system counts. An uneven machine has other counts than its topology.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    pub sockets: usize,
    pub nodes: usize,
    pub cores: usize,
    pub cpus: usize,
}

impl Counts {
    pub fn of(topology: &Topology) -> Counts {
        let [sockets, cores, cpus] = topology.online_counts();
        Counts { sockets, nodes: topology.nodes(), cores, cpus }
    }
}

/// A value, and the source, reasoning or points behind it.
#[derive(Deserialize)]
enum Figure {
    Measured(Scalar, String),
    Derived(Scalar, String),
    Fitted(Scalar, String),
    Assumed(Scalar, String),
}

/// One cost and where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub value: f64,
    pub origin: String,
}

/// A machine with every cost filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineSheet {
    pub name: String,
    pub description: String,
    pub topology: Topology,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported: Option<Counts>,
    pub costs: BTreeMap<String, Cost>,
    /// The costs in its file that the model no longer has.
    #[serde(skip)]
    pub retired: Vec<Retired>,
}

impl MachineSheet {
    pub fn read(source: &Source) -> Result<MachineSheet, InputError> {
        let file: MachineFile = source.parse()?;
        let like =
            file.like.as_ref().map(|like| source.check(like, built_in(&like.text))).transpose()?;
        let Some(topology) = file.topology.or(like.as_ref().map(|like| like.topology.clone()))
        else {
            return Err(
                source.blame(&file.format, InputError::new("a machine needs `topology` or `like`"))
            );
        };
        let costs = like.map_or_else(default_costs, |like| like.costs);
        let name = source.short_name();
        let mut sheet = MachineSheet {
            name,
            description: file.description,
            topology,
            reported: file.reported,
            costs,
            retired: Vec::new(),
        };
        for (key, figure) in &file.costs.0 {
            if let Some(retired) = Retired::named(&key.text) {
                sheet.retired.push(retired);
                continue;
            }
            let keys = Costs::ALL.iter().map(|cost| cost.key);
            let info =
                cost_info(&key.text).ok_or_else(|| InputError::unknown("cost", &key.text, keys));
            let (value, origin) = figure.parts();
            source.check(value, sheet.set(source.check(key, info)?, value, origin))?;
        }
        sheet.machine().map_err(|error| source.blame_key("topology", error))?;
        Ok(sheet)
    }

    pub fn counts(&self) -> Counts {
        self.reported.unwrap_or_else(|| Counts::of(&self.topology))
    }

    pub fn set(
        &mut self,
        info: &CostInfo,
        value: &Scalar,
        origin: String,
    ) -> Result<(), InputError> {
        let value = value.number(info.key, info.range)?;
        self.costs.insert(info.key.to_owned(), Cost { value, origin });
        Ok(())
    }

    pub fn machine(&self) -> Result<Machine, InputError> {
        let mut costs = Costs::default();
        for (key, cost) in &self.costs {
            if let Some(slot) = costs.get_mut(key) {
                *slot = cost.value;
            }
        }
        Machine::new(self.topology.clone(), costs)
            .map_err(|error| InputError::new(error.to_string()))
    }
}

pub fn cost_info(key: &str) -> Option<&'static CostInfo> {
    Costs::ALL.iter().find(|cost| cost.key == key)
}

pub fn built_in(name: &str) -> Result<MachineSheet, InputError> {
    let machines = Kind::Machine.built_in();
    match machines.iter().find(|machine| machine.0 == name) {
        Some((name, text)) => MachineSheet::read(&Source::built_in(name, text)),
        None => Err(InputError::unknown("built-in machine", name, machines.iter().map(|m| m.0))),
    }
}

fn default_costs() -> BTreeMap<String, Cost> {
    let cost =
        |info: &CostInfo| Cost { value: info.default, origin: format!("default, {}", info.origin) };
    Costs::ALL.iter().map(|info| (info.key.to_owned(), cost(info))).collect()
}

impl Figure {
    fn parts(&self) -> (&Scalar, String) {
        let (value, standing, note) = match self {
            Figure::Measured(value, note) => (value, "measured", note),
            Figure::Derived(value, note) => (value, "derived", note),
            Figure::Fitted(value, note) => (value, "fitted", note),
            Figure::Assumed(value, note) => (value, "assumed", note),
        };
        (value, format!("{standing}: {note}"))
    }
}
