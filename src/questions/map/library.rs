//! The workloads that a map chooses from.

/// A workload, and what makes it press on one part of the server.
pub(super) struct Entry {
    pub name: &'static str,
    pub workload: &'static str,
    pub set: &'static [(&'static str, &'static str)],
    pub idle: u32,
    /// The first release whose real builds can run it.
    pub since: &'static str,
    /// A real server has to load its data, which should stay under 2 GB.
    scale_of_builds: Option<u32>,
}

const fn entry(
    name: &'static str,
    workload: &'static str,
    set: &'static [(&'static str, &'static str)],
) -> Entry {
    Entry { name, workload, set, idle: 0, since: "11", scale_of_builds: None }
}

const fn plain(workload: &'static str) -> Entry {
    Entry { scale_of_builds: Some(2), ..entry(workload, workload, &[]) }
}

/// Of pgbench's own tables.
const fn large(
    name: &'static str,
    workload: &'static str,
    set: &'static [(&'static str, &'static str)],
) -> Entry {
    Entry { scale_of_builds: Some(100), ..entry(name, workload, set) }
}

/// A real server has to start each connection.
const IDLE_OF_BUILDS: u32 = 200;

impl Entry {
    /// Its settings and its idle connections, of which real builds get a smaller form.
    pub fn sized(&self, is_real: bool) -> (Vec<(&'static str, String)>, u32) {
        let smaller = self.scale_of_builds.filter(|_| is_real).map(|it| ("scale", it.to_string()));
        let is_kept = |key: &str| smaller.is_none() || key != "scale";
        let kept = self.set.iter().filter(|it| is_kept(it.0)).map(|it| (it.0, it.1.to_owned()));
        let idle = if is_real { self.idle.min(IDLE_OF_BUILDS) } else { self.idle };
        (smaller.iter().cloned().chain(kept).collect(), idle)
    }
}

/// Those that a map always has. Real builds are too slow for more than one.
pub(super) fn always(is_real: bool) -> &'static [Entry] {
    &STANDARD[..if is_real { 1 } else { STANDARD.len() }]
}

/// Those that join a map if the patch matters in them.
pub(super) fn tried(is_real: bool, is_thorough: bool) -> Vec<&'static Entry> {
    let others = OTHERS.iter().filter(|_| is_thorough);
    STANDARD[always(is_real).len()..].iter().chain(&FURTHER).chain(others).collect()
}

pub(super) static STANDARD: [Entry; 3] = [
    large("reads", "select-only", &[("scale", "300")]),
    large("writes", "tpcb-like", &[("scale", "300")]),
    entry("hot rows", "tpcb-like", &[("scale", "25")]),
];

static FURTHER: [Entry; 11] = [
    entry("lock manager", "partition-join", &[("scale", "10"), ("partitions", "10")]),
    entry("many partitions", "partition-join", &[("scale", "10"), ("partitions", "100")]),
    entry("joins", "star-join", &[]),
    entry("WAL insertion", "wal-heavy", &[]),
    entry("bulk inserts", "batch-insert", &[]),
    large("CLOG", "simple-update", &[("scale", "300"), ("synchronous_commit", "off")]),
    entry("subtransactions", "savepoints", &[]),
    large("buffer replacement", "select-only", &[("scale", "300"), ("shared_buffers", "128MB")]),
    entry("hot pages", "select-only", &[("scale", "1")]),
    Entry { since: "14", ..entry("pipelines", "pipelined-select", &[("scale", "1")]) },
    Entry { idle: 2000, ..large("idle connections", "simple-update", &[("scale", "300")]) },
];

/// A full map tries these too.
static OTHERS: [Entry; 18] = [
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
    fn real_builds_meet_every_workload_in_a_size_that_a_laptop_holds() {
        let all = |is_real| Vec::from_iter(always(is_real).iter().chain(tried(is_real, true)));
        let names = |is_real: bool| Vec::from_iter(all(is_real).iter().map(|it| it.name));
        assert_eq!(names(true), names(false));
        for (set, idle) in all(true).iter().map(|it| it.sized(true)) {
            let mut scales = set.iter().filter(|it| it.0 == "scale");
            assert!(idle <= 200 && scales.all(|it| it.1.parse::<u32>().unwrap() <= 100));
        }
    }

    #[test]
    fn a_full_map_tries_every_built_in_workload_but_those_for_check() {
        let tried = || STANDARD.iter().chain(&FURTHER).chain(&OTHERS);
        let names = Kind::Workload.built_in().into_iter().map(|it| it.0);
        let missing = names
            .filter(|name| !name.starts_with("stress") && tried().all(|it| it.workload != *name));
        // That join is there with its `partitions` set to 100.
        assert_eq!(Vec::from_iter(missing), ["partition-join-100"]);
    }
}
