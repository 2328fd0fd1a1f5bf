//! The costs of an imported machine: what the files give, and the rest from its processor's family.

use std::collections::BTreeMap;

use pgcurve_experiment::base::numbers::{rounded, significant};
use pgcurve_experiment::base::statistics::median;
use pgcurve_experiment::costs;
use pgcurve_experiment::machines::cloud::Chip;
use pgcurve_experiment::machines::machine_file::MachineSheet;
use pgcurve_experiment::machines::processors::{Family, Figure};
use pgcurve_sim::{Architecture, Costs, Machine, Topology};

use super::facts::{Facts, Latencies, Waking};
use super::shape::Shape;

/// Those that move a curve most, and that the user is told of when they are assumed.
const WEIGHTY: [&str; 9] = [
    "core_speed",
    "clock_drop",
    "smt_yield",
    "same_cache_ns",
    "same_socket_ns",
    "one_hop_ns",
    "light_idle_exit_us",
    "log_flush_us",
    "ram_gb",
];

/// One core's boost clock over the rated one, where only that is known. Assumed: the middle of the
/// server processors since 2013.
const BOOST_OVER_RATING: f64 = 1.3;
/// The family whose cores with one thread are of a slower kind.
const HYBRID_FAMILY: &str = "raptor-lake";
const FIRST_WITH_EEVDF: (u32, u32) = (6, 6);

pub struct Figures {
    pub family: Option<&'static Family>,
    pub score: Option<f64>,
    pub own: BTreeMap<&'static str, Figure<f64>>,
}

impl Figures {
    pub fn of(facts: &Facts, shape: &mut Shape) -> Figures {
        let family = facts.known_processor().or_else(|| {
            let guess = facts.likeliest_processor(&shape.topology)?;
            shape.remarks.push(format!(
                "Assumed: the processor, which is not in the table, is like {}.",
                guess.name
            ));
            Some(guess)
        });
        shape.topology.coherence = family.map(Family::coherence).unwrap_or_default();
        let (topology, mut figures) =
            (&shape.topology, Figures { family, score: None, own: BTreeMap::new() });
        figures.add_speed(
            facts,
            (shape.counts.cores * topology.threads_per_core).saturating_sub(shape.counts.cpus),
        );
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
        // Distributions carry later defences back into old releases, but not the scheduler.
        if facts.linux.is_some_and(|release| release < FIRST_WITH_EEVDF) {
            figures.add("kernel_year", false, 2023.0, "Linux before 6.6");
        }
        if let Some(latencies) = &facts.latencies {
            figures.add_latencies(latencies, topology);
        }
        figures
    }

    /// `single_threaded` counts the cores that lack a second thread which others have.
    fn add_speed(&mut self, facts: &Facts, single_threaded: usize) {
        let is_virtual = facts.is_virtual == Some(true);
        if is_virtual {
            self.add("guest", true, 1.0, "lscpu");
        }
        let Some(family) = self.family else {
            return self.measured("clock_ghz", facts.clock_ghz.or(facts.boost_ghz), "lscpu");
        };
        if family.name == HYBRID_FAMILY && single_threaded > 0 {
            self.add("small_cores", true, single_threaded as f64, "the cores with one thread");
        }
        // A real ARM machine may run its cores at any clock, under one name.
        let name = facts.model_name.as_deref().filter(|_| is_virtual || !family.is_arm());
        self.score =
            name.and_then(|name| Chip::find(family, name, facts.provider)).map(|chip| chip.score);
        let from_rating =
            |ghz: f64| (ghz * BOOST_OVER_RATING).min(family.boost_ghz * BOOST_OVER_RATING).max(ghz);
        // Some drivers give the rated clock as the highest.
        let highest =
            facts.boost_ghz.filter(|&ghz| facts.clock_ghz.is_none_or(|rated| ghz > rated * 1.02));
        let boost = self
            .score
            .map(|score| score / family.score_per_ghz)
            .or(highest)
            .or(facts.clock_ghz.map(from_rating));
        let is_steady = is_virtual || self.score.is_some() || family.is_arm();
        let Some(ghz) = boost else { return };
        // A full socket is taken to run halfway between the two clocks.
        let known = facts
            .clock_ghz
            .zip(highest)
            .map(|(rated, highest)| 2.0 * highest / (rated + highest) - 1.0);
        let drop = match known.filter(|_| !is_steady) {
            Some(drop) => Some((drop, "halfway from the rated to the boost clock")),
            None => {
                is_steady.then_some((0.0, "clouds and ARM processors hold their clocks steady"))
            }
        };
        drop.into_iter().for_each(|(drop, note)| self.add("clock_drop", false, drop, note));
        let under_load = ghz / (1.0 + drop.map_or(family.clock_drop(), |(drop, _)| drop));
        self.add("clock_ghz", false, under_load, &format!("about {ghz:.1} GHz with one core busy"));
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

    pub fn add_waking(&mut self, waking: Waking, core_speed: f64) {
        let on_reference_ns = |us: f64| 1e3 * us * core_speed;
        for (key, value) in [
            ("guest_signal_ns", on_reference_ns(waking.signal_us)),
            ("guest_resume_ns", on_reference_ns(waking.resume_us)),
            ("guest_wake_us", waking.wake_us),
            ("guest_halt_us", waking.halt_us),
        ] {
            self.add(key, true, value, "messages between two idle CPUs");
        }
    }

    fn measured(&mut self, key: &'static str, value: Option<f64>, note: &str) {
        value.into_iter().for_each(|value| self.add(key, true, value, note));
    }

    /// A figure outside its cost's range was misread, and is better assumed.
    fn add(&mut self, key: &'static str, is_measured: bool, value: f64, note: &str) {
        if costs::of_machines(key)
            .is_some_and(|cost| (cost.range.0..=cost.range.1).contains(&value))
        {
            let standing = if is_measured { Figure::Measured } else { Figure::Assumed };
            self.own.insert(key, standing(rounded(value, 4), note.to_owned()));
        }
    }

    pub fn remarks(&self, sheet: &MachineSheet) -> Vec<String> {
        let listed = |keys: Vec<&str>| {
            keys.iter()
                .map(|key| format!("{key} {}", significant(sheet.costs[*key].value, 4)))
                .collect::<Vec<String>>()
                .join(", ")
        };
        let measured: Vec<&str> = self
            .own
            .iter()
            .filter(|it| matches!(it.1, Figure::Measured(..)))
            .map(|it| *it.0)
            .collect();
        let topology = &sheet.topology;
        let matters = |key: &&str| match *key {
            "smt_yield" => topology.threads_per_core > 1,
            "same_socket_ns" => topology.caches() > topology.sockets,
            "one_hop_ns" => topology.sockets > 1,
            _ => true,
        };
        let assumed =
            WEIGHTY.into_iter().filter(matters).filter(|key| !measured.contains(key)).collect();
        let origin =
            self.family.map_or("a two-socket Xeon of about 2019", |family| &family.description);
        let mut remarks = vec![
            format!("Every other cost is assumed, after {origin}. Above all: {}.", listed(assumed)),
            "`pgcurve machine show` lists them all, and `pgcurve calibrate` fits them to your measurements.".to_owned(),
        ];
        if measured.contains(&"guest") && !measured.contains(&"guest_wake_us") {
            remarks.push("Virtual machines differ much in what waking a CPU costs. It was not measured here. That takes `pgcurve machine import` on the machine itself, without files, and at a time when two of its CPUs are idle.".to_owned());
        }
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
