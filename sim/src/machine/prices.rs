//! A machine's costs as ready-made times, so that no access divides or searches.

use super::costs::Costs;
use super::system_prices::SystemPrices;
use super::{Coherence, Machine};
use crate::base::time::Time;

/// A faster link would keep nobody waiting, and would need a very long calendar.
const LINK_NS_MIN: f64 = 1.0;

/// One movement of a cache line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    /// From request to arrival, when the line is free.
    pub latency: Time,
    /// From the line's release to arrival, when the request was already waiting.
    pub transit: Time,
    /// How long the line stays after arrival before the next waiter gets it.
    pub tenure: Time,
    /// The part of the latency that counts when it overlaps with other stores.
    pub among_stores: Time,
    /// How long it keeps a link busy, if it crosses one.
    pub on_link: Time,
}

/// Transfers between two shared caches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    pub read: Transfer,
    pub write: Transfer,
    pub from_memory: Transfer,
    /// Where a transfer along it is counted: the row of the far end, and the column of the near.
    pub pair_of_groups: u32,
    pub is_other_socket: bool,
}

/// How much longer work takes than on an otherwise idle core at its full clock.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Slowdown {
    pub plain: f64,
    pub in_loops: f64,
}

impl Slowdown {
    pub const NONE: Slowdown = Slowdown { plain: 1.0, in_loops: 1.0 };

    #[inline(always)]
    pub fn times(self, factor: f64) -> Slowdown {
        Slowdown { plain: self.plain * factor, in_loops: self.in_loops * factor }
    }
}

pub(crate) struct Prices {
    pub cycle_ns: f64,
    pub hit: Time,
    pub atomic: Time,
    pub pause: Time,
    pub spin_exit: Time,
    pub run_ahead: Time,
    pub in_flight: Time,
    /// The part of a latency that counts when misses overlap.
    pub scan_share: f64,
    pub store_buffer_lines: usize,
    pub clean_read: Transfer,
    /// By the count of busy siblings.
    pub slowdowns: Vec<Slowdown>,
    /// The time that a core takes for each unit of the reference core's, by its socket's busy cores.
    pub paces: Vec<f64>,
    /// A load from memory, averaged over the nodes.
    pub any_memory_ns: f64,
    /// What other guests leave of one last-level cache.
    pub shared_cache_kb: f64,
    /// That and its cores' own caches, which hold no second copy of private data.
    pub room_for_heaps_kb: f64,
    pub system: SystemPrices,
    pub broadcast: bool,
    pub reads_go_home: bool,
    pub migratory: bool,
    caches: usize,
    routes: Vec<Route>,
    /// For each cache, the one farthest from it.
    farthest: Vec<usize>,
}

impl Prices {
    pub fn new(machine: &Machine) -> Prices {
        let Machine { costs, topology, .. } = machine;
        let caches = machine.topology.caches();
        let cycle_ns = 1.0 / costs.clock_ghz;
        let pairs = (0..caches).flat_map(|from| (0..caches).map(move |to| (from, to)));
        let farthest_from = |from: usize| {
            (0..caches).max_by_key(|&to| Time::ns(machine.transfer_ns(from, to))).unwrap_or(from)
        };
        let (shared_cache_kb, room_for_heaps_kb) = room_in_caches_kb(machine);
        Prices {
            cycle_ns,
            hit: Time::ns(costs.hit_cycles * cycle_ns),
            atomic: Time::ns(costs.atomic_cycles * cycle_ns),
            pause: Time::ns(costs.pause_cycles * cycle_ns),
            spin_exit: Time::ns(costs.spin_exit_cycles * cycle_ns),
            run_ahead: Time::ns(costs.run_ahead_ns),
            in_flight: Time::ns(costs.in_flight_cycles * cycle_ns),
            scan_share: 1.0 / costs.scan_overlap,
            store_buffer_lines: costs.store_buffer_lines as usize,
            clean_read: transfer(machine, costs.clean_read_ns, costs.near_occupancy),
            slowdowns: (0..topology.threads_per_core)
                .map(|others| slowdown(machine, others))
                .collect(),
            paces: (0..=topology.cores() / topology.sockets)
                .map(|busy| pace(machine, busy))
                .collect(),
            any_memory_ns: (0..caches)
                .map(|home| route(machine, 0, home).from_memory.latency.as_ns())
                .sum::<f64>()
                / caches as f64,
            shared_cache_kb,
            room_for_heaps_kb,
            system: SystemPrices::new(costs),
            broadcast: machine.topology.coherence == Coherence::Broadcast,
            reads_go_home: topology.coherence == Coherence::Broadcast || costs.reads_go_home > 0.0,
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

    #[inline(always)]
    pub fn routes_from(&self, cache: usize) -> &[Route] {
        &self.routes[cache * self.caches..][..self.caches]
    }

    #[inline(always)]
    pub fn of_hit(&self, is_atomic: bool) -> Time {
        if is_atomic { self.atomic } else { self.hit }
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
    let (topology, groups) = (&machine.topology, machine.topology.traffic_groups());
    let [near, far] = [from, to].map(|cache| cache * groups / topology.caches());
    let is_other_socket = topology.sockets > 1 && near != far;
    let on_link = if is_other_socket && costs.link_ns >= LINK_NS_MIN {
        Time::ns(costs.link_ns)
    } else {
        Time::ZERO
    };
    let transfer =
        |ns: f64, occupancy: f64| Transfer { on_link, ..transfer(machine, ns, occupancy) };
    Route {
        pair_of_groups: (far * groups + near) as u32,
        is_other_socket,
        read: transfer(read_ns, occupancy * costs.read_share),
        write: transfer(write_ns, occupancy),
        from_memory: transfer(costs.memory_ns + distance_ns, costs.near_occupancy),
    }
}

fn transfer(machine: &Machine, latency_ns: f64, occupancy: f64) -> Transfer {
    let busy_ns = latency_ns * occupancy;
    let tenure_ns = busy_ns.min(latency_ns) * machine.costs.tenure_share;
    Transfer {
        latency: Time::ns(latency_ns),
        transit: Time::ns(busy_ns - tenure_ns),
        tenure: Time::ns(tenure_ns).max(Time(1)),
        among_stores: Time::ns(latency_ns).scaled(1.0 / machine.costs.store_overlap),
        on_link: Time::ZERO,
    }
}

fn slowdown(machine: &Machine, busy_siblings: usize) -> Slowdown {
    let fullness = busy_siblings as f64 / (machine.topology.threads_per_core - 1).max(1) as f64;
    let gain = (machine.costs.smt_yield - 1.0) * fullness;
    let [plain, in_loops] = [gain, gain.min(gain * machine.costs.smt_loop_share)]
        .map(|gain| (1 + busy_siblings) as f64 / (1.0 + gain));
    Slowdown { plain, in_loops: in_loops / machine.costs.loop_speed }
}

/// For shared data and for private data. No other guest can displace what a core's own cache holds.
fn room_in_caches_kb(machine: &Machine) -> (f64, f64) {
    let Costs { shared_cache_mb, private_cache_kb, cache_cores, .. } = machine.costs;
    let (whole_kb, own_cores) = (shared_cache_mb * 1024.0, machine.topology.cores_per_cache as f64);
    let share_kb = whole_kb * own_cores / cache_cores.max(own_cores);
    let private_kb = own_cores * private_cache_kb;
    (share_kb.max(private_kb.min(whole_kb)), share_kb + private_kb)
}

fn pace(machine: &Machine, busy_cores: usize) -> f64 {
    let Costs { clock_drop, crowding, crowding_start, core_speed, socket_cores, .. } =
        machine.costs;
    let cores = socket_cores.max((machine.topology.cores() / machine.topology.sockets) as f64);
    let fullness = busy_cores.saturating_sub(1) as f64 / (cores - 1.0).max(1.0);
    let crowded = (fullness - crowding_start).max(0.0) / (1.0 - crowding_start);
    (1.0 + clock_drop * crowded) * (1.0 + crowding * crowded) / core_speed
}
