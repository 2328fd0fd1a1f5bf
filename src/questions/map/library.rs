//! The workloads that a map chooses from.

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

const fn plain(workload: &'static str) -> Entry {
    entry(workload, workload, &[])
}

/// A real server has to load its data, and to start each connection.
const SCALE_OF_BUILDS: &str = "100";
const IDLE_OF_BUILDS: u32 = 200;

impl Entry {
    /// Its settings and its idle connections, of which real builds get a smaller form.
    pub fn sized(&self, is_real: bool) -> (Vec<(&'static str, &'static str)>, u32) {
        let smaller = |&pair: &(&'static str, &'static str)| match pair {
            ("scale", "300") if is_real => ("scale", SCALE_OF_BUILDS),
            pair => pair,
        };
        let idle = if is_real { self.idle.min(IDLE_OF_BUILDS) } else { self.idle };
        (self.set.iter().map(smaller).collect(), idle)
    }
}

/// Those that a map always has, and those that it tries. Real builds are too slow for more than one of the first.
pub(super) fn split(is_real: bool, is_thorough: bool) -> (&'static [Entry], Vec<&'static Entry>) {
    let (always, rest) = STANDARD.split_at(if is_real { 1 } else { STANDARD.len() });
    let others = OTHERS.iter().filter(|_| is_thorough);
    (always, rest.iter().chain(&FURTHER).chain(others).collect())
}

pub(super) static STANDARD: [Entry; 3] = [
    entry("reads", "select-only", &[("scale", "300")]),
    entry("writes", "tpcb-like", &[("scale", "300")]),
    entry("hot rows", "tpcb-like", &[("scale", "25")]),
];

/// Each is tried, and joins the map if the patch matters in it.
static FURTHER: [Entry; 11] = [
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

/// A full map of the written model tries these too. The queues and the updates of a single row
/// are left out: with hundreds of clients, one of their runs takes as long as all of these.
static OTHERS: [Entry; 14] = [
    plain("batch-readers"),
    plain("cpu-heavy"),
    plain("dbt2"),
    plain("event-log"),
    plain("key-select"),
    plain("key-update"),
    plain("locked-accounts"),
    plain("notified-insert"),
    plain("notify-only"),
    plain("order-entry"),
    plain("standby-reads"),
    plain("sysbench-point-query"),
    plain("sysbench-update-nonindex"),
    plain("wide-lookup"),
];

#[cfg(test)]
mod tests {
    use pgcurve_experiment::input::Kind;

    use super::*;

    #[test]
    fn a_full_map_tries_every_built_in_workload_but_the_slowest_and_those_for_check() {
        let tried = || STANDARD.iter().chain(&FURTHER).chain(&OTHERS);
        let names = Kind::Workload.built_in().into_iter().map(|it| it.0);
        let left_out = ["-queue", "update-one", "stress"];
        let is_left_out = |name: &&str| left_out.iter().any(|part| name.contains(part));
        let missing =
            names.filter(|name| !is_left_out(name) && tried().all(|it| it.workload != *name));
        // That join is there with its `partitions` set to 100.
        assert_eq!(Vec::from_iter(missing), ["partition-join-100"]);
    }
}
