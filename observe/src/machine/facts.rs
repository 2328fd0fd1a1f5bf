//! What the files tell of a machine. Each kind of file fills in some of it.

use std::collections::BTreeSet;

use pgcurve_experiment::input::InputError;
use pgcurve_experiment::machines::cloud::Provider;

/// Far above any real machine, and low enough to refuse a wild range before expanding it.
pub(super) const CPU_ID_MAX: usize = 65_535;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Online hardware threads.
    pub cpus: Option<usize>,
    pub cores: Option<usize>,
    pub sockets: Option<usize>,
    /// With those that have no CPUs.
    pub nodes: Option<usize>,
    /// The CPUs of each node that has any.
    pub node_cpus: Option<Vec<BTreeSet<usize>>>,
    /// The firmware's distances between those nodes.
    pub distances: Option<Vec<Vec<f64>>>,
    pub threads_per_core: Option<usize>,
    pub caches: Option<usize>,
    pub private_cache: Option<CacheSize>,
    pub shared_cache: Option<CacheSize>,
    pub ram_gb: Option<f64>,
    pub architecture: Option<String>,
    pub vendor: Option<String>,
    pub family: Option<u32>,
    pub model: Option<u32>,
    pub model_name: Option<String>,
    /// The clock that it is sold with, and the highest that one core reaches.
    pub clock_ghz: Option<f64>,
    pub boost_ghz: Option<f64>,
    pub provider: Option<Provider>,
    pub is_virtual: Option<bool>,
    pub latencies: Option<Latencies>,
    pub waking: Option<Waking>,
    /// The first two numbers of its release.
    pub linux: Option<(u32, u32)>,
}

/// What a guest spends on waking an idle CPU, in the sense of the costs with these names.
#[derive(Clone, Copy, Debug)]
pub struct Waking {
    pub signal_us: f64,
    pub resume_us: f64,
    pub wake_us: f64,
    pub halt_us: f64,
}

/// What a matrix of latencies shows. A group is the cores of one last-level cache.
#[derive(Clone, Debug)]
pub struct Latencies {
    pub cores: usize,
    pub threads_per_core: usize,
    /// The median within a group, if one has two cores.
    pub near_ns: Option<f64>,
    /// The median between each two groups, in the order of their CPUs.
    pub between_ns: Vec<Vec<f64>>,
}

/// In kilobytes. Old releases of lscpu give the size of one cache, and new ones that of all.
#[derive(Clone, Copy, Debug)]
pub enum CacheSize {
    Each(f64),
    Total(f64),
}

impl CacheSize {
    pub fn each_kb(self, caches: usize) -> f64 {
        match self {
            CacheSize::Each(kb) => kb,
            CacheSize::Total(kb) => kb / caches as f64,
        }
    }
}

impl Facts {
    pub(super) fn with(self, more: Facts) -> Result<Facts, InputError> {
        let agreed = |what: &str, own: Option<usize>, other: Option<usize>| match (own, other) {
            (Some(own), Some(other)) if own != other => Err(InputError::new(format!(
                "this counts {other} {what}, where the rest counts {own}"
            ))
            .help("give files about one machine")),
            _ => Ok(own.or(other)),
        };
        Ok(Facts {
            cpus: agreed("CPUs", self.cpus, more.cpus)?,
            sockets: agreed("sockets", self.sockets, more.sockets)?,
            cores: self.cores.or(more.cores),
            nodes: self.nodes.max(more.nodes),
            node_cpus: self.node_cpus.or(more.node_cpus),
            distances: self.distances.or(more.distances),
            threads_per_core: self.threads_per_core.or(more.threads_per_core),
            caches: self.caches.or(more.caches),
            private_cache: self.private_cache.or(more.private_cache),
            shared_cache: self.shared_cache.or(more.shared_cache),
            ram_gb: self.ram_gb.or(more.ram_gb),
            architecture: self.architecture.or(more.architecture),
            vendor: self.vendor.or(more.vendor),
            family: self.family.or(more.family),
            model: self.model.or(more.model),
            model_name: self.model_name.or(more.model_name),
            clock_ghz: self.clock_ghz.or(more.clock_ghz),
            boost_ghz: self.boost_ghz.or(more.boost_ghz),
            provider: self.provider.or(more.provider),
            is_virtual: self.is_virtual.or(more.is_virtual),
            latencies: self.latencies.or(more.latencies),
            waking: self.waking.or(more.waking),
            linux: self.linux.or(more.linux),
        })
    }
}

/// A list as Linux prints it: `0-3,8`, `0-62:2`, or numbers with spaces between.
pub(super) fn cpu_list(text: &str) -> Result<BTreeSet<usize>, InputError> {
    let mut cpus = BTreeSet::new();
    for item in text.split([',', ' ', '\t']).filter(|item| !item.is_empty()) {
        let (span, stride) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = span.split_once(['-', '–']).unwrap_or((span, span));
        match [first, last, stride].map(str::parse::<usize>) {
            [Ok(first), Ok(last @ ..=CPU_ID_MAX), Ok(stride @ 1..)] if first <= last => {
                cpus.extend((first..=last).step_by(stride))
            }
            _ => {
                return Err(pgcurve_experiment::input::Scalar::new(item)
                    .is_not("a list of CPUs", "like 0-3,8"));
            }
        }
    }
    Ok(cpus)
}

/// A number with either decimal mark, before any unit.
pub(super) fn leading_number(text: &str) -> Option<f64> {
    let digits = text.trim().split(|c: char| !c.is_ascii_digit() && !".,".contains(c)).next()?;
    digits.replace(',', ".").parse().ok()
}

/// A line without the marks of a quoted mail, and with plain spaces.
pub(super) fn plain(line: &str) -> String {
    line.trim_start_matches(['>', ' ']).split_whitespace().collect::<Vec<&str>>().join(" ")
}
