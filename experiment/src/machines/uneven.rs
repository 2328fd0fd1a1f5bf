//! Machines whose caches or cores are not all alike.

use pgcurve_sim::Topology;

/// The CPUs by which an even topology exceeds the machine: whole cores first, spread over the caches.
pub fn spare_cpus(topology: &Topology, cores: usize, cpus: usize) -> Vec<usize> {
    let (width, mut order): (usize, Vec<usize>) =
        (topology.threads_per_core, (0..topology.cores()).collect());
    order.sort_by_key(|core| core % topology.cores_per_cache);
    let used =
        (0..width).flat_map(|thread| order[..cores].iter().map(move |core| core * width + thread));
    let used: std::collections::BTreeSet<usize> = used.take(cpus).collect();
    (0..topology.cpus()).filter(|cpu| !used.contains(cpu)).collect()
}
