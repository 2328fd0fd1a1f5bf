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

/// Every map has these.
pub(super) static STANDARD: [Entry; 3] = [
    entry("reads", "select-only", &[("scale", "300")]),
    entry("writes", "tpcb-like", &[("scale", "300")]),
    entry("hot rows", "tpcb-like", &[("scale", "25")]),
];

/// Each is tried, and joins the map if the patch matters in it.
pub(super) static FURTHER: [Entry; 11] = [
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

/// A full map of the written model tries these too. They have no SQL for a real build.
pub(super) static OTHERS: [Entry; 18] = [
    plain("batch-readers"),
    plain("counted-queue"),
    plain("cpu-heavy"),
    plain("dbt2"),
    plain("event-log"),
    plain("job-queue"),
    plain("key-select"),
    plain("key-update"),
    plain("locked-accounts"),
    plain("notified-insert"),
    plain("notify-only"),
    plain("order-entry"),
    plain("standby-reads"),
    plain("sysbench-point-query"),
    plain("sysbench-update-nonindex"),
    plain("sysbench-update-one"),
    plain("sysbench-update-one-each"),
    plain("wide-lookup"),
];

#[cfg(test)]
mod tests {
    use pgcurve_experiment::input::Kind;

    use super::*;

    #[test]
    fn a_full_map_tries_every_built_in_workload_that_is_not_for_check() {
        let tried = || STANDARD.iter().chain(&FURTHER).chain(&OTHERS);
        let names = Kind::Workload.built_in().into_iter().map(|it| it.0);
        let missing = names.filter(|name| tried().all(|it| it.workload != *name));
        // The join is there with its `partitions` set to 100.
        assert_eq!(
            Vec::from_iter(missing),
            ["partition-join-100", "stress", "stress-locks", "stress-standby"]
        );
    }
}
