//! The hardware's shape and what each thing costs on it.

mod confinement;
mod cost;
mod costs;
mod prices;
mod seat;
mod system_prices;
mod topology;

pub use confinement::Confinement;
pub use cost::{Cost, Origin, REACH, Scope};
pub use costs::Costs;
pub(crate) use prices::{Prices, Route, Slowdown, Transfer};
pub(crate) use seat::Seat;
pub(crate) use system_prices::SystemPrices;
pub use system_prices::Transport;
pub use topology::{Architecture, Coherence, Topology, TopologyError};

/// A computer to simulate.
#[derive(Clone, Debug)]
pub struct Machine {
    pub(crate) topology: Topology,
    pub(crate) costs: Costs,
    /// Links crossed between two NUMA nodes.
    hops: Vec<Vec<u32>>,
}

impl Machine {
    /// Checks the topology and finds its routes.
    pub fn new(topology: Topology, costs: Costs) -> Result<Machine, TopologyError> {
        let hops = topology.hops()?;
        Ok(Machine { topology, costs, hops })
    }

    /// Its sockets, nodes, caches, cores and links.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// What each thing costs on it.
    pub fn costs(&self) -> &Costs {
        &self.costs
    }

    /// Nanoseconds for an atomic operation on a line that another core has just changed.
    /// Both cores are given by the number of their shared cache.
    pub fn transfer_ns(&self, from_cache: usize, to_cache: usize) -> f64 {
        let Machine { topology, costs, hops } = self;
        let from_node = from_cache / topology.caches_per_node;
        let to_node = to_cache / topology.caches_per_node;
        if from_cache == to_cache {
            costs.same_cache_ns
        } else if from_node / topology.nodes_per_socket == to_node / topology.nodes_per_socket {
            costs.same_socket_ns
        } else {
            costs.one_hop_ns + f64::from(hops[from_node][to_node] - 1) * costs.extra_hop_ns
        }
    }
}
