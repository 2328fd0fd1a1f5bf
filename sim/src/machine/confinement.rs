//! Keeping all processes to a part of a machine, as `numactl` and `taskset` do.

use super::{Machine, TopologyError};

/// The part of a machine to use. What is not given is not limited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    /// So many sockets, as near to the first as can be.
    pub sockets: Option<usize>,
    /// So many cores in all: spread evenly if `sockets` is given, and else on as few caches as can be.
    pub cores: Option<usize>,
    /// So many hardware threads of each core.
    pub threads_per_core: Option<usize>,
}

impl Machine {
    /// The same machine with its other CPUs offline.
    pub fn confined(&self, to: Confinement) -> Result<Machine, TopologyError> {
        let topology = &self.topology;
        let at_most = |what: &'static str, wanted: Option<usize>, has: usize| match wanted {
            Some(0) => Err(TopologyError::Zero(what)),
            Some(wanted) if wanted > has => Err(TopologyError::TooFew { what, wanted, has }),
            _ => Ok(wanted.unwrap_or(has)),
        };
        let cores_per_socket = topology.cores() / topology.sockets;
        let mut sockets = topology.online_groups(cores_per_socket * topology.threads_per_core);
        let (first, nodes) = (sockets[0], topology.nodes_per_socket);
        sockets.sort_by_key(|&socket| self.hops[first * nodes][socket * nodes]);
        sockets.truncate(at_most("sockets", to.sockets, sockets.len())?);

        let rank = |core: usize| sockets.iter().position(|&s| s == core / cores_per_socket);
        let mut cores = topology.online_groups(topology.threads_per_core);
        cores.retain(|&core| rank(core).is_some());
        cores.sort_by_key(|&core| (to.sockets.map(|_| core % cores_per_socket), rank(core)));
        cores.truncate(at_most("cores", to.cores, cores.len())?);

        let width = topology.threads_per_core;
        let threads = at_most("threads a core", to.threads_per_core, width)?;
        let (online, mut kept) = (topology.online(), vec![false; topology.cpus()]);
        for core in cores {
            let cpus = (core * width..(core + 1) * width).filter(|&cpu| online[cpu]);
            cpus.take(threads).for_each(|cpu| kept[cpu] = true);
        }
        let mut confined = self.clone();
        confined.topology.offline = (0..kept.len()).filter(|&cpu| !kept[cpu]).collect();
        Ok(confined)
    }
}
