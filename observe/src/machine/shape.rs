//! The topology that fits the facts, with a remark for each guess.

use pgcurve_experiment::input::InputError;
use pgcurve_experiment::machines::machine_file::Counts;
use pgcurve_experiment::machines::uneven::spare_cpus;
use pgcurve_sim::{Architecture, Costs, Machine, Topology};

use super::facts::{CacheSize, Facts, Latencies};
use super::latency::{LEVEL_STEP, joined};

/// The firmware puts the nodes of one socket at 11 or 12, and other sockets at 16 or more.
const SOCKET_DISTANCE_MAX: f64 = 12.0;
/// Chiplets have few cores, which are quicker to reach than those of a whole socket.
const CHIPLET_NS_MAX: f64 = 30.0;
const CHIPLET_CORES_MAX: usize = 8;
/// Direct links are no more than this much slower than the quickest.
const LINK_SPREAD: f64 = 1.15;
/// Above this no file is expanded. The simulator's own limit is lower.
const COUNT_MAX: usize = 65_536;

pub struct Shape {
    pub topology: Topology,
    pub counts: Counts,
    pub remarks: Vec<String>,
}

impl Shape {
    pub fn of(facts: &Facts) -> Result<Shape, InputError> {
        let mut remarks = Vec::new();
        let cpus = facts.cpus.unwrap_or(1);
        let (cores, threads) = cores_and_threads(facts, cpus, &mut remarks);
        let busy_nodes = facts
            .node_cpus
            .as_ref()
            .map(Vec::len)
            .max(facts.nodes.filter(|_| facts.node_cpus.is_none()));
        let reported_sockets =
            facts.sockets.unwrap_or_else(|| guessed_sockets(facts, &mut remarks));
        let mut sockets = reported_sockets.min(cores);
        if sockets == cores && sockets > busy_nodes.unwrap_or(1) {
            sockets = busy_nodes.unwrap_or(1);
            remarks.push("Each core calls itself a socket, as in a virtual machine. Assumed: a real socket for each node with CPUs.".to_owned());
        }
        let nodes = busy_nodes.unwrap_or(sockets).min(cores);
        let nodes_per_socket = (nodes / sockets).max(1);
        let caches = caches(facts, sockets, cores, &mut remarks).min(cores);
        let caches_per_node = (caches / (sockets * nodes_per_socket)).max(1);
        let is_arm = facts
            .architecture
            .as_ref()
            .is_some_and(|name| name.starts_with("aarch") || name.starts_with("arm"));
        let is_x86 =
            |name: &&String| name.starts_with("x86") || name.ends_with("86") || *name == "amd64";
        remarks.extend(facts.architecture.iter().filter(|name| !is_arm && !is_x86(name)).map(
            |name| format!("The architecture {name} is not modelled, and is simulated as x86."),
        ));
        let mut topology = Topology {
            nodes_per_socket,
            caches_per_node,
            cores_per_cache: cores.div_ceil(sockets * nodes_per_socket * caches_per_node),
            threads_per_core: threads,
            architecture: if is_arm { Architecture::Arm } else { Architecture::X86 },
            ..Topology::flat(sockets, 1)
        };
        let check =
            |topology: &Topology| Machine::new(topology.clone(), Costs::default()).map(drop);
        check(&topology).map_err(|error| InputError::new(error.to_string()))?;
        topology.offline = spare_cpus(&topology, cores, cpus);
        let distances = facts
            .latencies
            .as_ref()
            .map(|latencies| &latencies.between_ns)
            .into_iter()
            .chain(&facts.distances);
        let wired = distances
            .filter_map(|distances| links(&topology, distances))
            .map(|links| Topology { links, ..topology.clone() });
        match wired.into_iter().find(|wired| check(wired).is_ok()) {
            Some(wired) => topology = wired,
            None if sockets > 2 => remarks.push(
                "Assumed: every socket is linked to every other. `numactl --hardware` would tell."
                    .to_owned(),
            ),
            None => {}
        }
        let counts = Counts {
            sockets: reported_sockets,
            nodes: facts.nodes.unwrap_or(topology.nodes()),
            cores,
            cpus,
        };
        if counts.nodes != topology.nodes() {
            remarks.push(format!(
                "Its {} nodes are uneven or without CPUs, and are simulated as {}.",
                counts.nodes,
                topology.nodes()
            ));
        }
        if facts.latencies.is_some() {
            remarks.push("Assumed: the latencies are in nanoseconds, not in cycles.".to_owned());
        }
        if cpus != cores * threads {
            remarks.push("Some cores have fewer threads than others.".to_owned());
        }
        Ok(Shape { topology, counts, remarks })
    }
}

fn cores_and_threads(facts: &Facts, cpus: usize, remarks: &mut Vec<String>) -> (usize, usize) {
    let seen =
        facts.latencies.as_ref().map(|latencies| (latencies.cores, latencies.threads_per_core));
    if let Some((cores, threads)) = facts.cores.zip(facts.threads_per_core).or(seen) {
        return (cores, threads.min(COUNT_MAX));
    }
    // Linux numbers the second threads after all the first ones.
    let lists = facts.node_cpus.as_deref().unwrap_or_default();
    let mirrored = lists.len() > 1
        && lists.iter().all(|node| {
            node.range(..cpus / 2).map(|cpu| cpu + cpus / 2).eq(node.range(cpus / 2..).copied())
                && node.first().zip(node.iter().nth(1)).is_some_and(|(a, b)| a + 1 == *b)
        });
    let threads = if mirrored { 2 } else { 1 };
    remarks.push(format!(
        "Assumed: {} a core. `lscpu` would tell.",
        if mirrored { "two threads" } else { "one thread" }
    ));
    (cpus / threads, threads)
}

fn guessed_sockets(facts: &Facts, remarks: &mut Vec<String>) -> usize {
    let by_distance = |distances: &Vec<Vec<f64>>| {
        joined(&(0..distances.len()).collect::<Vec<usize>>(), |a, b| {
            distances[a][b] <= SOCKET_DISTANCE_MAX
        })
        .len()
    };
    let by_nodes =
        facts.distances.as_ref().map(by_distance).or(facts.node_cpus.as_ref().map(Vec::len));
    let sockets = by_nodes.or(facts.latencies.as_ref().map(sockets_among_groups)).unwrap_or(1);
    remarks.push(format!(
        "Assumed: {sockets} {}. `lscpu` would tell.",
        if sockets == 1 { "socket" } else { "sockets" }
    ));
    sockets
}

fn sockets_among_groups(latencies: &Latencies) -> usize {
    let groups = latencies.between_ns.len();
    if latencies.near_ns.is_none_or(|ns| ns > CHIPLET_NS_MAX)
        || latencies.cores / groups > CHIPLET_CORES_MAX
    {
        return groups;
    }
    let others = &latencies.between_ns[0][1..];
    let nearest = others.iter().copied().fold(f64::INFINITY, f64::min);
    groups / (1 + others.iter().filter(|&&ns| ns < nearest * LEVEL_STEP).count())
}

fn caches(facts: &Facts, sockets: usize, cores: usize, remarks: &mut Vec<String>) -> usize {
    if let Some(caches) =
        facts.caches.or(facts.latencies.as_ref().map(|latencies| latencies.between_ns.len()))
    {
        return caches;
    }
    let Some(family) = facts.zen_family() else { return sockets };
    let (most_cores, kb) = if family < 25 { (4, 16_384.0) } else { (8, 32_768.0) };
    let per_socket = cores / sockets;
    let cores_per_cache = match facts.shared_cache {
        Some(CacheSize::Total(total))
            if total >= kb && cores.is_multiple_of((total / kb) as usize) =>
        {
            cores / (total / kb) as usize
        }
        _ => (1..=most_cores).rfind(|&count| per_socket.is_multiple_of(count)).unwrap_or(1),
    };
    remarks
        .push(format!("Assumed: {cores_per_cache} cores on each chiplet. `lscpu -e` would tell."));
    cores / cores_per_cache
}

/// The pairs of nodes that are as near as any in different sockets. None listed means all.
fn links(topology: &Topology, distances: &[Vec<f64>]) -> Option<Vec<(usize, usize)>> {
    let nodes = topology.nodes();
    let per_node = Some(distances.len() / nodes).filter(|&each| each * nodes == distances.len())?;
    let between = |&(a, b): &(usize, usize)| distances[a * per_node][b * per_node];
    let mut pairs: Vec<(usize, usize)> =
        (0..nodes).flat_map(|a| (a + 1..nodes).map(move |b| (a, b))).collect();
    pairs.retain(|(a, b)| a / topology.nodes_per_socket != b / topology.nodes_per_socket);
    let nearest = pairs.iter().map(between).fold(f64::INFINITY, f64::min);
    let direct: Vec<(usize, usize)> =
        pairs.iter().copied().filter(|pair| between(pair) <= nearest * LINK_SPREAD).collect();
    Some(if direct == pairs { Vec::new() } else { direct })
}
