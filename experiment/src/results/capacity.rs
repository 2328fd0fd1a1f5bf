//! What `capacity` found, and how an imported scenario compares with its server.

use serde::{Deserialize, Serialize};

use super::Latency;
use super::explanation::Place;

/// The limit of a server whose sessions wait for nothing but a CPU.
pub const CPU_LIMIT: &str = "CPU";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capacities {
    /// 99 transactions in 100 must end within this time.
    pub promise_ms: f64,
    /// The rate of the server that the scenario was imported from, or the one that it offers.
    pub today: Option<f64>,
    /// The rate that a machine is sought for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<f64>,
    /// The connections are those that were asked for, and maybe not today's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_connections: bool,
    pub variants: Vec<Capacity>,
}

impl Capacities {
    /// Of those that carry the load: the smallest, and the cheapest of those that have a price.
    pub fn choices(&self) -> [Option<&Capacity>; 2] {
        let fit = || self.variants.iter().filter(|it| self.load.is_some_and(|own| it.carries(own)));
        let smallest = fit().min_by(|a, b| {
            let by_size = a.cpus.cmp(&b.cpus).then(a.memory_gb.total_cmp(&b.memory_gb));
            by_size.then(b.rate.total_cmp(&a.rate))
        });
        let priced = fit().filter_map(|it| Some((it, it.price?)));
        [smallest, priced.min_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    pub variant: String,
    #[serde(default)]
    pub cpus: u32,
    #[serde(default)]
    pub memory_gb: f64,
    /// The scenario's own.
    pub connections: u32,
    /// It has a pooler whose size nobody has chosen, so those are the best.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pool_sought: bool,
    /// The capacity with those, where the other figures are for the best pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_rate: Option<f64>,
    /// The transactions that get done, without those that fail. It is 0 if even a light load breaks the promise.
    pub rate: f64,
    pub range: (f64, f64),
    /// The factors by which the luck of the runs may have the rate too high and too low. The range includes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise: Option<(f64, f64)>,
    /// At that rate, or else at the lightest load.
    pub p99_ms: f64,
    /// A wait event, the pooler, or [`CPU_LIMIT`].
    pub limit: String,
    pub place: Option<Place>,
    /// The smallest that does about as well as any, with its capacity.
    pub best_pool: (u32, f64),
    /// For an hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<f64>,
    pub cost_per_million: Option<f64>,
    /// In the order of their rates.
    pub probes: Vec<Probe>,
}

impl Capacity {
    /// With the low end of its range.
    pub fn carries(&self, load: f64) -> bool {
        self.range.0 >= load
    }

    pub fn may_carry(&self, load: f64) -> bool {
        self.range.1 >= load
    }

    pub fn rate_with_own_connections(&self) -> f64 {
        self.own_rate.unwrap_or(self.rate)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub rate: f64,
    pub tps: f64,
    pub latency: Latency,
    pub is_held: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reality {
    /// The commonest first.
    pub waits: Vec<Wait>,
    pub warnings: Vec<String>,
    /// The server did what the simulation cannot, so a capacity would be wrong.
    #[serde(default)]
    pub refutes: bool,
}

/// The mean number of sessions on one wait event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub event: String,
    pub observed: f64,
    pub simulated: f64,
    pub disagrees: bool,
}
