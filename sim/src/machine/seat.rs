//! Where a CPU lies in its machine.

use super::topology::Topology;

/// A CPU, with the core, the shared cache and the socket that it belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seat {
    pub cpu: u16,
    pub core: u16,
    pub cache: u16,
    pub socket: u16,
}

impl Seat {
    pub fn of(cpu: usize, topology: &Topology) -> Seat {
        let core = cpu / topology.threads_per_core;
        let cache = core / topology.cores_per_cache;
        let socket = cache / (topology.caches_per_node * topology.nodes_per_socket);
        Seat { cpu: cpu as u16, core: core as u16, cache: cache as u16, socket: socket as u16 }
    }
}
