//! Machine files: a topology, and each cost with its origin.

use std::collections::BTreeMap;

use pgcurve_sim::{Coherence, Cost, Costs, Machine, Topology};
use serde::{Deserialize, Serialize};

use super::factors::{self, CORE_SPEED, Factor};
use super::fitted::{CostSet, FITTED};
use super::processors::{Family, Figure};
use crate::base::files::ron_file;
use crate::base::numbers::rounded;
use crate::costs;
use crate::input::{Entries, InputError, Kind, Scalar, Source};

pub const SET_FOR_THIS_RUN: &str = "set for this run";
/// A transfer between two nodes of one die, over one within a node. Assumed: the path is longer
/// by a few stops of the mesh, but crosses no link.
const ACROSS_ONE_DIE: f64 = 1.2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Machine")]
struct MachineFile {
    format: Scalar,
    #[serde(default)]
    description: String,
    /// A built-in machine that gives whatever this file leaves out.
    like: Option<Scalar>,
    /// A family, whose costs apply after those.
    processor: Option<Scalar>,
    /// Of one core alone. By default it follows from the family and the clock.
    score: Option<Scalar>,
    /// The other processors that a boot of it may land on, each with its score.
    #[serde(default)]
    also_runs_on: Vec<(String, Scalar)>,
    topology: Option<Topology>,
    reported: Option<Counts>,
    #[serde(default)]
    costs: Entries<Figure>,
}

impl MachineFile {
    fn gives(&self, key: &str) -> bool {
        self.costs.0.iter().any(|(own, _)| own.text == key)
    }
}

/// A machine file that is to be written.
#[derive(Serialize)]
pub struct NewMachine<'a> {
    pub format: u32,
    pub description: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_runs_on: Vec<(&'a str, f64)>,
    pub topology: &'a Topology,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported: Option<Counts>,
    pub costs: BTreeMap<&'a str, Figure<f64>>,
}

impl NewMachine<'_> {
    pub fn text(&self, comments: &[&str]) -> String {
        ron_file(comments, "Machine", self, 2)
    }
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

/// The value of a cost on one machine, and where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnCost {
    pub value: f64,
    pub origin: String,
}

impl OwnCost {
    pub fn is_guess(&self) -> bool {
        self.origin.starts_with("assumed") || self.is_default()
    }

    pub fn is_measured(&self) -> bool {
        self.origin.starts_with("measured")
    }

    /// Nothing gave it.
    pub fn is_default(&self) -> bool {
        self.origin.starts_with("default")
    }
}

/// A processor that a cloud may give in place of the one that is simulated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherProcessor {
    pub name: String,
    /// Of one core, where the simulated one is 1.
    pub speed: f64,
}

/// A machine with every cost filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineSheet {
    pub name: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor: Option<String>,
    /// Empty once the speed of its cores is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_runs_on: Vec<OtherProcessor>,
    pub topology: Topology,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported: Option<Counts>,
    pub costs: BTreeMap<String, OwnCost>,
}

impl MachineSheet {
    pub fn read(source: &Source) -> Result<MachineSheet, InputError> {
        MachineSheet::read_with(source, &FITTED.all)
    }

    /// Costs apply in this order: the shared ones or those of `like`, the processor's, the file's,
    /// and those that were calibrated for a built-in machine.
    pub fn read_with(source: &Source, fitted: &CostSet) -> Result<MachineSheet, InputError> {
        let file: MachineFile = source.parse()?;
        let like = |like: &Scalar| source.check(like, built_in(&like.text, fitted));
        let like = file.like.as_ref().map(like).transpose()?;
        let family = |name: &Scalar| source.check(name, Family::named(&name.text));
        let family = file.processor.as_ref().map(family).transpose()?;
        let Some(topology) =
            file.topology.clone().or(like.as_ref().map(|like| like.topology.clone()))
        else {
            return Err(
                source.blame(&file.format, InputError::new("a machine needs `topology` or `like`"))
            );
        };
        let (processor, costs) =
            like.map_or_else(|| (None, shared_costs(fitted)), |like| (like.processor, like.costs));
        let mut sheet = MachineSheet {
            name: source.short_name(),
            description: file.description.clone(),
            processor: family.map(|family| family.name.clone()).or(processor),
            also_runs_on: Vec::new(),
            topology,
            reported: file.reported,
            costs,
        };
        // Before there was `guest`, a file told of a hypervisor, or of none, through this cost.
        if file.like.is_some() && file.gives("light_idle_exit_us") {
            sheet.put("guest", 0.0, "assumed: light_idle_exit_us covers it");
        }
        let of_family: Vec<&(Scalar, Figure)> =
            family.into_iter().flat_map(Family::figures).collect();
        for (key, figure) in of_family.into_iter().chain(&file.costs.0) {
            let cost = costs::of_machines(&key.text).ok_or_else(|| {
                let known = Costs::ALL.iter().map(|it| it.key);
                source.blame(key, InputError::unknown("cost", &key.text, known))
            })?;
            let (value, origin) = figure.parts();
            source.check(value, sheet.set(cost, value, origin))?;
        }
        let score = |score: &Scalar| {
            source.check(score, score.number("score", costs::REFERENCE_SCORE.range))
        };
        sheet.derive_costs(&file, family, file.score.as_ref().map(score).transpose()?, fitted);
        let own_speed = sheet.value("core_speed") * sheet.value("loop_speed");
        let own_score = own_speed * fitted.reference_score();
        for (name, other) in &file.also_runs_on {
            let speed = rounded(score(other)? / own_score, 3);
            sheet.also_runs_on.push(OtherProcessor { name: name.clone(), speed });
        }
        let own = fitted.machines.get(&sheet.name).filter(|_| source.path().is_none());
        for (key, &value) in own.into_iter().flatten() {
            sheet.put(key, value, "fitted: `make fit`, to one of this machine's studies");
        }
        sheet.machine().map_err(|error| source.blame_key("topology", error))?;
        Ok(sheet)
    }

    /// Those that follow from the processor, unless the file gives them.
    fn derive_costs(
        &mut self,
        file: &MachineFile,
        family: Option<&'static Family>,
        score: Option<f64>,
        fitted: &CostSet,
    ) {
        let derive = |sheet: &mut MachineSheet, key: &str, value: f64, origin: &str| {
            if !file.gives(key) {
                sheet.put(key, rounded(value, 4), origin);
            }
        };
        let boost = 1.0 + self.value("clock_drop");
        if let Some(family) = family {
            derive(self, "clock_ghz", family.boost_ghz / boost, "assumed: typical of its family");
            if self.value("guest") > 0.0 {
                derive(self, "socket_cores", family.socket_cores, "assumed: typical of its family");
                let caches = (self.topology.caches() / self.topology.sockets) as f64;
                let cores = family.chiplet_cores.unwrap_or(self.value("socket_cores") / caches);
                derive(self, "cache_cores", cores, "assumed: typical of its family");
                let (shared, cache_kb) =
                    (&shared_costs(fitted)["guest_chill"], self.value("private_cache_kb"));
                let (chill, origin) =
                    match factors::lesser_chill(shared.value, family, cache_kb, fitted) {
                        Some(less) => (less, "derived: its cache does not hold the code"),
                        None => (shared.value, shared.origin.as_str()),
                    };
                derive(self, "guest_chill", chill, origin);
            }
            if self.topology.coherence == Coherence::Directory {
                let across = self.value("same_cache_ns") * ACROSS_ONE_DIE;
                derive(
                    self,
                    "same_socket_ns",
                    across,
                    "assumed: the nodes of a socket are parts of one die",
                );
            }
        }
        let by_clock = family.map(|family| family.score_per_ghz * self.value("clock_ghz") * boost);
        if let Some(score) = score.or(by_clock) {
            let origin = format!("derived: a single-core score of {score:.0}");
            derive(self, "core_speed", score / fitted.reference_score(), &origin);
        }
        // A machine that is `like` another has that one's factors, but for those on its own score.
        let inherited = score.and(self.processor.as_deref()).and_then(|it| Family::named(it).ok());
        let Some(processor) = family.or(inherited) else { return };
        let mut loop_speed = 1.0;
        for Factor { key, value, cause } in
            factors::of(processor, self.value("private_cache_kb"), fitted)
        {
            if key == CORE_SPEED {
                loop_speed /= value;
                derive(self, "loop_speed", loop_speed, "derived: loops run as the score says");
            } else if family.is_none() {
                continue;
            }
            let own = self.costs[key].clone();
            derive(
                self,
                key,
                own.value * value,
                &format!("{}, times {value} for {cause}", own.origin),
            );
        }
    }

    pub fn value(&self, key: &str) -> f64 {
        self.costs[key].value
    }

    /// As far as the cost's range allows.
    fn put(&mut self, key: &str, value: f64, origin: &str) {
        let (min, max) = costs::of_machines(key).expect("the key is a cost's").range;
        self.costs.insert(
            key.to_owned(),
            OwnCost { value: value.clamp(min, max), origin: origin.to_owned() },
        );
    }

    /// Of the slowest and the fastest core that it may get, where the simulated one is 1.
    pub fn speed_span(&self) -> (f64, f64) {
        let speeds = self.also_runs_on.iter().map(|other| other.speed);
        (speeds.clone().fold(1.0, f64::min), speeds.fold(1.0, f64::max))
    }

    pub fn counts(&self) -> Counts {
        self.reported.unwrap_or_else(|| Counts::of(&self.topology))
    }

    pub fn set(&mut self, cost: &Cost, value: &Scalar, origin: String) -> Result<(), InputError> {
        let value = value.number(cost.key, cost.range)?;
        self.costs.insert(cost.key.to_owned(), OwnCost { value, origin });
        if cost.key == "core_speed" {
            self.also_runs_on.clear();
        }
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

fn built_in(name: &str, fitted: &CostSet) -> Result<MachineSheet, InputError> {
    let machines = Kind::Machine.built_in();
    match machines.iter().find(|machine| machine.0 == name) {
        Some((name, text)) => MachineSheet::read_with(&Source::built_in(name, text), fitted),
        None => Err(InputError::unknown("built-in machine", name, machines.iter().map(|m| m.0))),
    }
}

fn shared_costs(fitted: &CostSet) -> BTreeMap<String, OwnCost> {
    let shared = |cost: &Cost| match fitted.shared.get(cost.key) {
        Some(&value) => {
            OwnCost { value, origin: "fitted: `make fit`, for all machines".to_owned() }
        }
        None => OwnCost { value: cost.prior, origin: format!("default, {}", cost.origin) },
    };
    Costs::ALL.iter().map(|cost| (cost.key.to_owned(), shared(cost))).collect()
}
