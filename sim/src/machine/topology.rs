//! Sockets, nodes, shared caches, cores and hardware threads, and the links between nodes.

use petgraph::algo::dijkstra;
use petgraph::graph::{NodeIndex, UnGraph};
use serde::{Deserialize, Serialize};

const CPUS_MAX: usize = 8192;
const CACHES_MAX: usize = 1024;

/// The shape of a machine. Nodes, caches, cores and CPUs are numbered from 0, neighbours first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    /// Processor packages.
    pub sockets: usize,
    /// NUMA nodes in a socket.
    #[serde(default = "one")]
    pub nodes_per_socket: usize,
    /// Last-level caches in a node: more than one on a chiplet processor.
    #[serde(default = "one")]
    pub caches_per_node: usize,
    /// Cores that share one last-level cache.
    pub cores_per_cache: usize,
    /// Hardware threads of a core.
    #[serde(default = "one")]
    pub threads_per_core: usize,
    /// Direct links between nodes. With none listed, every pair is linked.
    /// The nodes of one socket are always linked.
    #[serde(default)]
    pub links: Vec<(usize, usize)>,
    /// How the caches find and invalidate copies of a line.
    #[serde(default)]
    pub coherence: Coherence,
    /// The instruction set, which decides how software spins.
    #[serde(default)]
    pub architecture: Architecture,
    /// CPUs that run nothing. They make room for machines that are not uniform.
    #[serde(default)]
    pub offline: Vec<usize>,
}

/// A family of processors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Architecture {
    /// Intel and AMD.
    #[default]
    X86,
    /// 64-bit ARM with atomic instructions.
    Arm,
}

fn one() -> usize {
    1
}

/// The family of the cache-coherence protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Coherence {
    /// A shared cache serves clean copies to its own cores, and a write invalidates only the
    /// caches that hold one.
    #[default]
    Directory,
    /// Every miss goes through the line's home, and a write to a shared line probes every node,
    /// as on the Opteron 6100.
    Broadcast,
    /// A directory under which a load takes a line away from a core that has just changed it, in
    /// the hope that a store follows, as on AMD's Zen.
    Migratory,
}

/// Why a topology cannot be simulated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TopologyError {
    /// The count of this name is zero.
    #[error("`{0}` must be at least 1")]
    Zero(&'static str),
    /// The machine is beyond the limits.
    #[error("a machine may have at most {CPUS_MAX} CPUs and {CACHES_MAX} shared caches")]
    TooLarge,
    /// A link names a node that is not there.
    #[error("a link names node {node}, but the nodes are numbered 0 to {last}")]
    NoSuchNode {
        /// The node named.
        node: usize,
        /// The highest valid number.
        last: usize,
    },
    /// No route joins these two nodes.
    #[error("no chain of links joins node {0} to node {1}")]
    Disconnected(usize, usize),
    /// `offline` names a CPU that is not there, or all of them.
    #[error("`offline` takes some of the CPUs 0 to {0}, and must leave one")]
    Offline(usize),
    /// A confinement asks for more than there is.
    #[error("cannot use {wanted} {what}: the machine has only {has}")]
    TooFew {
        /// What was counted.
        what: &'static str,
        /// The count asked for.
        wanted: usize,
        /// The count at hand.
        has: usize,
    },
}

impl Topology {
    /// Fully linked sockets with one cache each and no hardware threads.
    pub fn flat(sockets: usize, cores_per_socket: usize) -> Topology {
        Topology {
            sockets,
            nodes_per_socket: 1,
            caches_per_node: 1,
            cores_per_cache: cores_per_socket,
            threads_per_core: 1,
            links: Vec::new(),
            coherence: Coherence::Directory,
            architecture: Architecture::X86,
            offline: Vec::new(),
        }
    }

    /// NUMA nodes in all.
    pub fn nodes(&self) -> usize {
        self.sockets.saturating_mul(self.nodes_per_socket)
    }

    /// Last-level caches in all.
    pub fn caches(&self) -> usize {
        self.nodes().saturating_mul(self.caches_per_node)
    }

    /// Cores in all.
    pub fn cores(&self) -> usize {
        self.caches().saturating_mul(self.cores_per_cache)
    }

    /// Hardware threads in all.
    pub fn cpus(&self) -> usize {
        self.cores().saturating_mul(self.threads_per_core)
    }

    /// The sockets, cores and CPUs that can run something.
    pub fn online_counts(&self) -> [usize; 3] {
        [self.cpus() / self.sockets, self.threads_per_core, 1]
            .map(|width| self.online_groups(width).len())
    }

    /// The CPUs that can run something.
    pub fn online_cpus(&self) -> usize {
        self.online_groups(1).len()
    }

    /// For each CPU, whether it can run something.
    pub(crate) fn online(&self) -> Vec<bool> {
        let mut online = vec![true; self.cpus()];
        self.offline.iter().for_each(|&cpu| online[cpu] = false);
        online
    }

    /// The numbers of the groups of `width` neighbouring CPUs that have one online.
    pub(crate) fn online_groups(&self, width: usize) -> Vec<usize> {
        let online = self.online();
        let groups = online.chunks(width).enumerate();
        groups.filter(|(_, cpus)| cpus.contains(&true)).map(|(number, _)| number).collect()
    }

    /// Traffic is counted between sockets, or on one socket between its shared caches.
    pub(crate) fn traffic_groups(&self) -> usize {
        if self.sockets > 1 { self.sockets } else { self.caches() }
    }

    pub(crate) fn cpus_per_cache(&self) -> usize {
        self.cores_per_cache * self.threads_per_core
    }

    /// The length of the shortest route between each pair of nodes.
    pub(super) fn hops(&self) -> Result<Vec<Vec<u32>>, TopologyError> {
        self.check_counts()?;
        if self.links.is_empty() {
            let from = |from: usize| (0..self.nodes()).map(|to| u32::from(from != to)).collect();
            return Ok((0..self.nodes()).map(from).collect());
        }
        let graph = self.graph()?;
        let routes_from = |from: NodeIndex| {
            let reached = dijkstra(&graph, from, None, |_| 1u32);
            let route_to = |to: NodeIndex| {
                let missing = TopologyError::Disconnected(from.index(), to.index());
                reached.get(&to).copied().ok_or(missing)
            };
            graph.node_indices().map(route_to).collect()
        };
        graph.node_indices().map(routes_from).collect()
    }

    fn check_counts(&self) -> Result<(), TopologyError> {
        let counts = [
            ("sockets", self.sockets),
            ("nodes_per_socket", self.nodes_per_socket),
            ("caches_per_node", self.caches_per_node),
            ("cores_per_cache", self.cores_per_cache),
            ("threads_per_core", self.threads_per_core),
        ];
        if let Some((name, _)) = counts.into_iter().find(|&(_, count)| count == 0) {
            return Err(TopologyError::Zero(name));
        }
        if self.cpus() > CPUS_MAX || self.caches() > CACHES_MAX {
            return Err(TopologyError::TooLarge);
        }
        if self.offline.iter().any(|&cpu| cpu >= self.cpus()) || !self.online().contains(&true) {
            return Err(TopologyError::Offline(self.cpus() - 1));
        }
        Ok(())
    }

    fn graph(&self) -> Result<UnGraph<(), ()>, TopologyError> {
        let last = self.nodes() - 1;
        if let Some(node) = self.links.iter().map(|&(a, b)| a.max(b)).find(|&node| node > last) {
            return Err(TopologyError::NoSuchNode { node, last });
        }
        let mut graph = UnGraph::default();
        let nodes: Vec<NodeIndex> = (0..=last).map(|_| graph.add_node(())).collect();
        let pairs = (0..=last).flat_map(|a| (0..a).map(move |b| (a, b)));
        let implied = pairs.filter(|(a, b)| a / self.nodes_per_socket == b / self.nodes_per_socket);
        for (a, b) in implied.chain(self.links.iter().copied()) {
            graph.add_edge(nodes[a], nodes[b], ());
        }
        Ok(graph)
    }
}
