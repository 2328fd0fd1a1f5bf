//! The costs of an imported machine: what the files give, and the rest from its nearest relative.

use pgcurve_sim::{Architecture, Coherence, Costs, Machine, Topology};

use super::facts::{Facts, Latencies};
use super::shape::Shape;
use crate::base::files::ron_text;
use crate::base::numbers::significant;
use crate::base::statistics::median;
use crate::machines::machine_file::{MachineSheet, built_in, cost_info};

/// Those that move a curve most, and that the user is told of when they are assumed.
const WEIGHTY: [&str; 9] = [
    "core_speed",
    "crowding",
    "smt_yield",
    "same_cache_ns",
    "same_socket_ns",
    "one_hop_ns",
    "light_idle_exit_us",
    "log_flush_us",
    "ram_gb",
];

/// An idle virtual CPU has to be woken by the hypervisor.
const VIRTUAL_WAKE_US: f64 = 7.5;

/// Such a guest shares its cache with strangers, so its nested page tables are mostly in memory.
/// Its disks are emulated.
const SMALL_GUEST_CPUS: usize = 8;
const SMALL_GUEST_COSTS: [(&str, f64); 2] = [("page_walk_ns", 70.0), ("io_call_us", 45.0)];

/// A transfer between two nodes of one die, over one within a node. Assumed: the path is longer
/// by a few stops of the mesh, but crosses no link.
const ACROSS_ONE_DIE: f64 = 1.2;

struct Figure {
    key: &'static str,
    is_measured: bool,
    value: f64,
    note: String,
}

pub struct Figures {
    /// The built-in machine that gives the rest.
    pub like: Option<&'static str>,
    own: Vec<Figure>,
}

impl Facts {
    /// Built-in machines, the nearest relative first. With each goes this processor's work in a
    /// cycle over that machine's, which is assumed.
    fn relatives(&self, topology: &Topology) -> &'static [(&'static str, f64)] {
        let vendor = self.vendor.as_deref().unwrap_or_default();
        match (self.zen_family(), vendor, self.family, self.model.unwrap_or(0)) {
            (Some(..=24), _, _, ..48) => &[("epyc-96", 0.65)],
            (Some(..=24), ..) => &[("epyc-96", 0.75)],
            (Some(25), _, _, ..16 | 32..96) => &[("epyc-96", 0.9)],
            (Some(25), ..) => &[("epyc-96", 1.0)],
            (Some(_), ..) => &[("epyc-96", 1.12)],
            (_, "AuthenticAMD", Some(_), _) => &[("opteron-48", 1.0)],
            (_, "GenuineIntel", Some(6), ..42 | 44 | 46 | 47) => &[("westmere-80", 1.0)],
            (_, "GenuineIntel", Some(6), ..=58 | 62) => &[("broadwell-16", 0.87)],
            (_, "GenuineIntel", Some(6), ..85 | 86) => {
                &[("broadwell-16", 1.0), ("broadwell-32", 1.0)]
            }
            (_, "GenuineIntel", Some(6), 85) => &[("skylake-48", 1.0), ("broadwell-32", 1.1)],
            (_, "GenuineIntel", Some(6), 106 | 108) => &[("skylake-48", 1.12)],
            (_, "GenuineIntel", Some(6), 143 | 173 | 174 | 207) => &[("skylake-48", 1.25)],
            (_, "GenuineIntel", ..) => &[("broadwell-16", 1.2)],
            _ if topology.architecture == Architecture::Arm => &[("graviton-64", 0.85)],
            // Only the shape is known, and several caches in a node mean chiplets.
            (_, "", ..) if topology.caches_per_node > 1 => &[("epyc-96", 0.85)],
            _ => &[],
        }
    }
}

impl Figures {
    pub fn of(facts: &Facts, shape: &mut Shape, left_out: Option<&str>) -> Figures {
        let relative =
            facts.relatives(&shape.topology).iter().find(|(name, _)| Some(*name) != left_out);
        let sheet = relative.and_then(|(name, _)| built_in(name).ok());
        let base = sheet
            .as_ref()
            .and_then(|sheet| sheet.machine().ok())
            .map_or_else(Costs::default, |like| like.costs().clone());
        let by_family = facts.zen_family().map(|_| Coherence::Migratory);
        shape.topology.coherence =
            by_family.or(sheet.map(|sheet| sheet.topology.coherence)).unwrap_or_default();
        let (topology, mut figures) =
            (&shape.topology, Figures { like: relative.map(|like| like.0), own: Vec::new() });

        figures.measured("clock_ghz", facts.clock_ghz, "lscpu");
        figures.measured(
            "private_cache_kb",
            facts.private_cache.map(|size| size.each_kb(shape.counts.cores)),
            "lscpu",
        );
        // Sub-NUMA clusters split a cache that lscpu counts once.
        let whole_caches = facts
            .caches
            .unwrap_or(topology.sockets.max(facts.zen_family().map_or(0, |_| topology.caches())));
        let split = if topology.architecture == Architecture::X86 {
            (topology.caches() / whole_caches).max(1)
        } else {
            1
        };
        figures.measured(
            "shared_cache_mb",
            facts.shared_cache.map(|size| size.each_kb(whole_caches) / split as f64 / 1024.0),
            "lscpu",
        );
        figures.measured("ram_gb", facts.ram_gb, "the operating system");
        let speed = base.core_speed
            * relative.map_or(1.0, |like| like.1)
            * facts.clock_ghz.map_or(1.0, |ghz| ghz / base.clock_ghz);
        figures.add("core_speed", false, speed, "scaled by the clock and by the generation");
        if facts.is_virtual == Some(true) {
            figures.add(
                "light_idle_exit_us",
                false,
                VIRTUAL_WAKE_US,
                "that of the virtual skylake-48",
            );
        } else if base.light_idle_exit_us == VIRTUAL_WAKE_US {
            figures.add(
                "light_idle_exit_us",
                false,
                Costs::default().light_idle_exit_us,
                "no virtual machine",
            );
        }
        if facts.is_virtual == Some(true) && shape.counts.cpus <= SMALL_GUEST_CPUS {
            for (key, value) in SMALL_GUEST_COSTS {
                figures.add(key, false, value, "that of milan-2, another small guest");
            }
        } else if base.page_walk_ns > 0.0 {
            figures.add("page_walk_ns", false, Costs::default().page_walk_ns, "the default");
        }
        if topology.nodes_per_socket > 1 && topology.coherence == Coherence::Directory {
            figures.add(
                "same_socket_ns",
                false,
                base.same_cache_ns * ACROSS_ONE_DIE,
                "the nodes of a socket are parts of one die",
            );
        }
        if let Some(latencies) = &facts.latencies {
            figures.add_latencies(latencies, topology);
        }
        figures
    }

    fn add_latencies(&mut self, latencies: &Latencies, topology: &Topology) {
        const NOTE: &str = "the median in the matrix of latencies";
        self.measured("same_cache_ns", latencies.near_ns, NOTE);
        // A machine whose costs are 1, 2, 3 and so on tells how far each pair of caches is apart.
        let mut levels = Costs::default();
        (levels.same_cache_ns, levels.same_socket_ns, levels.one_hop_ns, levels.extra_hop_ns) =
            (1.0, 2.0, 3.0, 1.0);
        let (Ok(ruler), groups) =
            (Machine::new(topology.clone(), levels), latencies.between_ns.len())
        else {
            return;
        };
        let at_level = |level: f64| {
            let is_there =
                |group: &usize| ruler.transfer_ns(0, group * topology.caches() / groups) == level;
            let found: Vec<f64> =
                (1..groups).filter(is_there).map(|group| latencies.between_ns[0][group]).collect();
            (!found.is_empty()).then(|| median(found))
        };
        self.measured("same_socket_ns", at_level(2.0), NOTE);
        self.measured("one_hop_ns", at_level(3.0), NOTE);
        self.measured(
            "extra_hop_ns",
            at_level(4.0).zip(at_level(3.0)).map(|(two, one)| two - one),
            NOTE,
        );
    }

    fn measured(&mut self, key: &'static str, value: Option<f64>, note: &str) {
        value.into_iter().for_each(|value| self.add(key, true, value, note));
    }

    /// A figure outside its cost's range was misread, and is better assumed.
    fn add(&mut self, key: &'static str, is_measured: bool, value: f64, note: &str) {
        if cost_info(key).is_some_and(|cost| (cost.range.0..=cost.range.1).contains(&value)) {
            self.own.retain(|figure| figure.key != key);
            self.own.push(Figure { key, is_measured, value, note: note.to_owned() });
        }
    }

    pub fn lines(&self) -> String {
        let line = |Figure { key, is_measured, value, note }: &Figure| {
            let standing = if *is_measured { "Measured" } else { "Assumed" };
            format!("        {key}: {standing}({}, {}),\n", significant(*value, 4), ron_text(note))
        };
        self.own.iter().map(line).collect()
    }

    pub fn remarks(&self, sheet: &MachineSheet) -> Vec<String> {
        let listed = |keys: Vec<&str>| {
            keys.iter()
                .map(|key| format!("{key} {}", significant(sheet.costs[*key].value, 4)))
                .collect::<Vec<String>>()
                .join(", ")
        };
        let measured: Vec<&str> =
            self.own.iter().filter(|figure| figure.is_measured).map(|figure| figure.key).collect();
        let topology = &sheet.topology;
        let matters = |key: &&str| match *key {
            "smt_yield" => topology.threads_per_core > 1,
            "same_socket_ns" => topology.caches() > topology.sockets,
            "one_hop_ns" => topology.sockets > 1,
            _ => true,
        };
        let assumed =
            WEIGHTY.into_iter().filter(matters).filter(|key| !measured.contains(key)).collect();
        let origin = self.like.map_or("a two-socket Xeon of about 2019".to_owned(), |like| {
            format!("its nearest built-in relative, {like}")
        });
        let mut remarks = vec![
            format!("Every other cost is assumed, after {origin}. Above all: {}.", listed(assumed)),
            "`pgcurve machine show` lists them all, and `pgcurve calibrate` fits them to your measurements.".to_owned(),
        ];
        remarks.insert(
            0,
            if measured.is_empty() {
                "The files give no costs.".to_owned()
            } else {
                format!("Costs found: {}.", listed(measured))
            },
        );
        remarks
    }
}
