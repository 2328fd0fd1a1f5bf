//! The workloads that a map chooses from, and the choice of those in which a patch matters.

use pgcurve_experiment::results::map::Cell;

/// A workload, and what makes it press on one part of the server.
pub(super) struct Entry {
    pub name: &'static str,
    pub workload: &'static str,
    pub set: &'static [(&'static str, &'static str)],
    pub idle: u32,
    /// The first release whose real builds can run it.
    pub since: &'static str,
}

const fn entry(
    name: &'static str,
    workload: &'static str,
    set: &'static [(&'static str, &'static str)],
) -> Entry {
    Entry { name, workload, set, idle: 0, since: "11" }
}

/// Every map has these.
pub(super) const STANDARD: [Entry; 3] = [
    entry("reads", "select-only", &[("scale", "300")]),
    entry("writes", "tpcb-like", &[("scale", "300")]),
    entry("hot rows", "tpcb-like", &[("scale", "25")]),
];

/// Each is tried once, and joins the map if the patch matters in it.
pub(super) const FURTHER: [Entry; 11] = [
    entry("lock manager", "partition-join", &[("scale", "10"), ("partitions", "10")]),
    entry("many partitions", "partition-join", &[("scale", "10"), ("partitions", "100")]),
    entry("joins", "star-join", &[]),
    entry("WAL insertion", "wal-heavy", &[]),
    entry("bulk inserts", "batch-insert", &[]),
    entry("CLOG", "simple-update", &[("scale", "300"), ("synchronous_commit", "off")]),
    entry("subtransactions", "savepoints", &[]),
    entry("buffer replacement", "select-only", &[("scale", "300"), ("shared_buffers", "128MB")]),
    entry("hot pages", "select-only", &[("scale", "1")]),
    Entry { since: "14", ..entry("pipelines", "pipelined-select", &[("scale", "1")]) },
    Entry { idle: 2000, ..entry("idle connections", "simple-update", &[("scale", "300")]) },
];

/// One pair of short runs cannot tell a smaller difference from noise.
const DIFFERENCE_MIN: f64 = 0.05;
const GAINS_KEPT: usize = 2;
const LOSSES_KEPT: usize = 1;

/// Of workloads with their trials, the places of those with the largest gains and losses.
pub(super) fn telling(trials: &[(usize, Cell)]) -> Vec<usize> {
    let mut sorted = Vec::from_iter(trials.iter().filter(|it| !it.1.is_same));
    sorted.sort_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
    let mut kept: Vec<usize> = Vec::new();
    let gains = sorted.iter().filter(|it| it.1.gain >= DIFFERENCE_MIN);
    let losses = sorted.iter().rev().filter(|it| it.1.gain <= -DIFFERENCE_MIN);
    for (found, most) in [(Vec::from_iter(gains), GAINS_KEPT), (losses.collect(), LOSSES_KEPT)] {
        let end = kept.len() + most;
        for &&(place, _) in found {
            kept.extend((kept.len() < end && !kept.contains(&place)).then_some(place));
        }
    }
    // The map must have a workload that reaches the change, if any does.
    let largest = sorted.iter().max_by(|a, b| a.1.gain.abs().total_cmp(&b.1.gain.abs()));
    kept.extend(largest.map(|it| it.0).filter(|_| kept.is_empty()));
    kept.sort_unstable();
    kept
}
