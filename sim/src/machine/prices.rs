//! A machine's costs as ready-made times, so that no access divides or searches.

use super::{Coherence, Machine};
use crate::base::time::Time;

/// One movement of a cache line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    /// From request to arrival, when the line is free.
    pub latency: Time,
    /// From the line's release to arrival, when the request was already waiting.
    pub transit: Time,
    /// How long the line stays after arrival before the next waiter gets it.
    pub tenure: Time,
}

/// Transfers between two shared caches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    pub read: Transfer,
    pub write: Transfer,
    pub from_memory: Transfer,
}

pub(crate) struct Prices {
    pub cycle_ns: f64,
    pub hit: Time,
    pub atomic: Time,
    pub pause: Time,
    pub spin_exit: Time,
    pub run_ahead: Time,
    /// The part of a latency that counts when misses overlap.
    pub store_share: f64,
    pub scan_share: f64,
    pub clean_read: Transfer,
    pub broadcast: bool,
    pub migratory: bool,
    caches: usize,
    routes: Vec<Route>,
    /// For each cache, the one farthest from it.
    farthest: Vec<usize>,
}

impl Prices {
    pub fn new(machine: &Machine) -> Prices {
        let costs = &machine.costs;
        let caches = machine.topology.caches();
        let cycle_ns = 1.0 / costs.clock_ghz;
        let pairs = (0..caches).flat_map(|from| (0..caches).map(move |to| (from, to)));
        let farthest_from = |from: usize| {
            (0..caches).max_by_key(|&to| Time::ns(machine.transfer_ns(from, to))).unwrap_or(from)
        };
        Prices {
            cycle_ns,
            hit: Time::ns(costs.hit_cycles * cycle_ns),
            atomic: Time::ns(costs.atomic_cycles * cycle_ns),
            pause: Time::ns(costs.pause_cycles * cycle_ns),
            spin_exit: Time::ns(costs.spin_exit_cycles * cycle_ns),
            run_ahead: Time::ns(costs.run_ahead_ns),
            store_share: 1.0 / costs.store_overlap,
            scan_share: 1.0 / costs.scan_overlap,
            clean_read: transfer(machine, costs.clean_read_ns, costs.near_occupancy),
            broadcast: machine.topology.coherence == Coherence::Broadcast,
            migratory: machine.topology.coherence == Coherence::Migratory,
            caches,
            routes: pairs.map(|(from, to)| route(machine, from, to)).collect(),
            farthest: (0..caches).map(farthest_from).collect(),
        }
    }

    #[inline]
    pub fn route(&self, from_cache: usize, to_cache: usize) -> &Route {
        &self.routes[from_cache * self.caches + to_cache]
    }

    pub fn farthest_from(&self, cache: usize) -> usize {
        self.farthest[cache]
    }
}

fn route(machine: &Machine, from: usize, to: usize) -> Route {
    let costs = &machine.costs;
    let write_ns = machine.transfer_ns(from, to);
    // Latencies are measured with an atomic operation, which a load does not pay for.
    let atomic_ns = (costs.atomic_cycles - costs.hit_cycles) / costs.clock_ghz;
    let read_ns = (write_ns - atomic_ns).max(write_ns / 2.0);
    let caches_per_node = machine.topology.caches_per_node;
    let same_node = from / caches_per_node == to / caches_per_node;
    let distance_ns = if same_node { 0.0 } else { (write_ns - costs.same_cache_ns).max(0.0) };
    let occupancy = if from == to { costs.near_occupancy } else { costs.far_occupancy };
    Route {
        read: transfer(machine, read_ns, occupancy * costs.read_share),
        write: transfer(machine, write_ns, occupancy),
        from_memory: transfer(machine, costs.memory_ns + distance_ns, costs.near_occupancy),
    }
}

fn transfer(machine: &Machine, latency_ns: f64, occupancy: f64) -> Transfer {
    let busy_ns = latency_ns * occupancy;
    let tenure_ns = busy_ns.min(latency_ns) * machine.costs.tenure_share;
    Transfer {
        latency: Time::ns(latency_ns),
        transit: Time::ns(busy_ns - tenure_ns),
        tenure: Time::ns(tenure_ns).max(Time(1)),
    }
}
