//! The instance types of AWS, Azure and Google Cloud, as machines.

mod custom;
mod naming;
mod samples;
mod series;
#[cfg(test)]
mod tests;

pub use naming::{is_burstable, is_managed};

use glob::{MatchOptions, Pattern};
use pgcurve_sim::{Architecture, Topology};
use serde::Deserialize;

use naming::unmanaged;
pub use samples::Chip;
use samples::{SAMPLES, Sample};
use series::{Series, memory_by_relative};

use super::factors;
use super::fitted::FITTED;
use super::machine_file::NewMachine;
use super::processors::{Family, Figure};
use super::uneven::spare_cpus;
use crate::base::numbers::rounded;
use crate::input::InputError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Aws,
    Azure,
    Gcp,
}

impl Provider {
    /// Its usual disk for a database, and the microseconds that a flush to it is taken to last.
    fn network_disk(self) -> (&'static str, u32) {
        match self {
            Provider::Aws => ("an EBS gp3 volume", 900),
            Provider::Azure => ("a Premium SSD v2 disk", 900),
            Provider::Gcp => ("an SSD persistent disk", 700),
        }
    }
}

enum Memory {
    /// Gigabytes, from the provider's catalogue or the type's name.
    Stated(f64),
    /// As many gigabytes for each CPU as this type has.
    Like(f64, &'static Sample),
}

impl Memory {
    fn of(sample: &Sample) -> Memory {
        sample.ram_gb.map(Memory::Stated).unwrap_or_else(|| {
            let (gb, relative) = memory_by_relative(sample).expect("each class has a known memory");
            Memory::Like(gb, relative)
        })
    }

    fn gigabytes(&self) -> f64 {
        let (Memory::Stated(gb) | Memory::Like(gb, _)) = self;
        *gb
    }

    fn figure(&self) -> Figure<f64> {
        match *self {
            Memory::Stated(gb) => Figure::Measured(gb, "its type".to_owned()),
            Memory::Like(gb, like) => {
                Figure::Derived(gb, format!("as much for each CPU as {}", like.name))
            }
        }
    }
}

/// An instance type, on the processor of its series.
pub struct Instance {
    pub name: &'static str,
    series: &'static Series,
    sockets: usize,
    nodes: usize,
    caches: usize,
    cores: usize,
    cpus: usize,
    shared_cache_mb: Option<f64>,
    memory: Memory,
}

/// For a name that looks like an instance type, and is none.
fn near_miss(name: &str) -> Option<InputError> {
    let plain = unmanaged(name);
    let series = &plain[..plain.rfind(['.', '-', '_'])? + 1];
    let is_of_series = |known: &&str| known.to_lowercase().starts_with(series);
    let sizes: Vec<&str> =
        SAMPLES.iter().map(|known| known.name.as_str()).filter(is_of_series).collect();
    let is_cloudy = !sizes.is_empty()
        || plain != name.to_lowercase()
        || plain.ends_with("large")
        || plain.contains("custom-");
    let advice = format!("see `pgcurve list instances`. {}", custom::SPELLING);
    is_cloudy.then(|| InputError::unknown("instance type", name, sizes).help(advice))
}

impl Instance {
    pub fn all() -> impl Iterator<Item = Instance> {
        SAMPLES.iter().map(Instance::of)
    }

    /// The types that a pattern such as `c7g.*` takes: by series, and from the smallest on.
    pub fn matching(pattern: &str) -> Vec<&'static str> {
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let pattern = Pattern::new(&unmanaged(pattern.trim())).unwrap_or_default();
        let mut types =
            Vec::from_iter(Instance::all().filter(|it| pattern.matches_with(it.name, any_case)));
        types.sort_by_key(|it| (it.series_name(), it.cpus));
        types.into_iter().map(|it| it.name).collect()
    }

    /// That of its smallest size.
    pub fn series_name(&self) -> &'static str {
        &self.series.samples[0].name
    }

    /// None if the name does not look like an instance type's.
    pub fn named(name: &str) -> Option<Result<Instance, InputError>> {
        if name.ends_with(".ron") {
            return None;
        }
        let plain = unmanaged(name);
        match SAMPLES.iter().find(|sample| sample.name.eq_ignore_ascii_case(&plain)) {
            Some(sample) => Some(Ok(Instance::of(sample))),
            None => custom::named(name).or_else(|| near_miss(name).map(Err)),
        }
    }

    fn of(sample: &'static Sample) -> Instance {
        let Sample { sockets, nodes, cores, cpus, .. } = *sample;
        let series = Series::of(sample);
        // Caches come with the processor, so a boot on another one says nothing of them.
        let typical = if sample.chip() == series.chip { sample } else { series.typical_boot(cpus) };
        let caches = match typical.caches > typical.nodes {
            true => (cores * typical.caches).div_ceil(typical.cores).next_multiple_of(nodes),
            false => nodes,
        };
        Instance {
            name: &sample.name,
            series,
            sockets,
            nodes,
            caches,
            cores,
            cpus,
            shared_cache_mb: typical.shared_cache_mb,
            memory: Memory::of(sample),
        }
    }

    fn family(&self) -> &'static Family {
        self.series.chip.family()
    }

    pub fn description(&self) -> String {
        let provider = match self.series.chip.provider {
            Provider::Aws => "AWS",
            Provider::Azure => "Azure",
            Provider::Gcp => "Google Cloud",
        };
        let (cpus, gb) = (self.cpus, self.memory.gigabytes());
        let unit = if cpus == 1 { "CPU" } else { "CPUs" };
        format!("{provider}: {cpus} {unit}, {gb} GB; {}", self.family().description)
    }

    fn topology(&self) -> Topology {
        let is_arm = self.family().is_arm();
        let mut topology = Topology {
            nodes_per_socket: self.nodes / self.sockets,
            caches_per_node: self.caches / self.nodes,
            cores_per_cache: self.cores.div_ceil(self.caches),
            threads_per_core: self.cpus / self.cores,
            coherence: self.family().coherence(),
            architecture: if is_arm { Architecture::Arm } else { Architecture::X86 },
            ..Topology::flat(self.sockets, 1)
        };
        topology.offline = spare_cpus(&topology, self.cores, self.cpus);
        topology
    }

    /// As a machine file.
    pub(super) fn machine_text(&self) -> String {
        let (chip, family) = (self.series.chip, self.family());
        let (disk, flush_us) = chip.provider.network_disk();
        let assumed = |value: f64, note: &str| Some(Figure::Assumed(value, note.to_owned()));
        let measured = |value: f64, note: &str| Figure::Measured(value, note.to_owned());
        let clock_ghz = rounded(chip.score / family.score_per_ghz, 3);
        let is_small_at_aws = chip.provider == Provider::Aws && self.cpus <= 32;
        let costs = [
            ("clock_ghz", Some(Figure::Derived(clock_ghz, "its score".to_owned()))),
            ("clock_drop", assumed(0.0, "a cloud holds its clock steady")),
            ("kernel_year", assumed(2025.0, "a current image")),
            ("log_flush_us", assumed(flush_us.into(), disk)),
            ("disk_read_us", assumed(600.0, disk)),
            ("log_mb_per_s", assumed(500.0, disk)),
            ("network_us", assumed(80.0, "within one zone")),
            ("guest", (!self.name.contains("metal")).then(|| measured(1.0, "its type"))),
            ("network_queues", assumed(8.0, "ENA up to 8xlarge").filter(|_| is_small_at_aws)),
            ("shared_cache_mb", self.shared_cache_mb.map(|mb| measured(mb, "lscpu"))),
            ("ram_gb", Some(self.memory.figure())),
        ];
        let others = self.series.mix.iter().filter(|&&other| other != chip);
        // The score that a chip of this family would need to be as fast.
        let as_own = |other: &Chip| {
            let [theirs, own] =
                [other.family(), family].map(|it| factors::on_speed(it, &FITTED.all));
            (other.score * theirs / own).round()
        };
        let machine = NewMachine {
            format: 1,
            description: &self.description(),
            processor: Some(&family.name),
            score: Some(chip.score),
            also_runs_on: others.map(|other| (other.model_name.as_str(), as_own(other))).collect(),
            topology: &self.topology(),
            reported: None,
            costs: costs.into_iter().filter_map(|(key, figure)| Some((key, figure?))).collect(),
        };
        machine.text(&[])
    }
}
