//! The built-in files, and finding a file by its name or its path.

use std::path::Path;

use super::{InputError, Source};

macro_rules! embedded {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../scenarios/", $folder, "/", $name, ".ron")))),*]
    };
}

/// What a file describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scenario,
    Machine,
    Workload,
}

impl Kind {
    /// Names and texts.
    pub fn built_in(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Kind::Scenario => embedded!("studies":
                "2007-lazy-xid",
                "2007-lazy-xid-in-memory",
                "2011-idle-connections",
                "2011-isolation",
                "2011-isolation-80-cores",
                "2011-pgxact",
                "2011-pgxact-80-cores",
                "2015-clog-group-locks",
                "2016-cached-snapshot",
                "2016-clog-group",
                "2016-one-pgbench-thread",
                "2016-select-95-96",
                "2016-update-95-96",
                "2020-snapshot-scalability",
                "2021-subtrans-standby",
                "2022-aws-c5d-metal",
                "2022-aws-m5a-remote",
                "2022-pgbouncer-ryzen",
                "2024-epyc-many-indexes",
                "2024-epyc-partition-join",
                "2024-epyc-select",
                "2024-i9-14900k",
                "2024-pgbench-18devel",
                "2024-raspberry-pi-5",
                "2024-starjoin-releases",
                "2024-vondra-select-scales",
                "2024-xeon-partition-join",
                "2025-commit-delay",
                "2025-epyc-9454p-sysbench",
                "2025-notify-global-lock",
                "2025-notify-listeners",
                "2025-pgbouncer-pool-of-10",
                "2025-releases-sysbench",
                "2025-skip-locked-queue",
                "2026-gcp-cpu-heavy-fleet",
                "2026-gcp-remote-fleet",
                "2026-gcp-t2d-4",
                "2026-gcp-t2d-60",
                "2026-graviton4-commit-delay", "2026-graviton4-free-list", "proposal-content-lock", "proposal-fetch-add", "proposal-numa", "proposal-sweep-batches", "proposal-wal-reservation",
                "2026-idle-connections",
                "2026-queue-held-xmin",
                "2026-subtrans-overflow-16-17",
                "foreign-keys",
                "idle-connections",
                "load-spike",
                "lock-queue",
                "notify-in-commits",
                "pg-stat-statements",
                "pgbouncer",
                "pool-size",
                "queue-behind-a-report",
                "serial-inserts",
                "serializable-at-scale",
                "subtransaction-overflow",
                "synchronous-standby",
                "too-many-relations",
                "two-or-four-sockets",
                "wal-buffers",
            ),
            Kind::Machine => embedded!("machines":
                "broadwell-16",
                "broadwell-32",
                "broadwell-44",
                "epyc-96",
                "genoa-48",
                "graviton-64",
                "haswell-48",
                "ivybridge-20",
                "laptop-4",
                "milan-2",
                "milan-64",
                "opteron-32",
                "opteron-48",
                "raptor-24",
                "raspberry-pi-5",
                "renoir-8",
                "sandybridge-32",
                "sandybridge-4",
                "sata-raid-4",
                "skylake-224",
                "skylake-48",
                "vermeer-8",
                "westmere-64",
                "westmere-80",
            ),
            Kind::Workload => embedded!("workloads":
                "batch-readers",
                "counted-queue",
                "cpu-heavy",
                "dbt2",
                "event-log",
                "job-queue",
                "key-select",
                "key-update",
                "locked-accounts",
                "notified-insert",
                "notify-only",
                "order-entry",
                "partition-join",
                "partition-join-100",
                "savepoints",
                "select-only",
                "simple-update",
                "standby-reads",
                "star-join",
                "stress",
                "stress-locks",
                "stress-standby",
                "sysbench-point-query",
                "sysbench-update-nonindex",
                "sysbench-update-one",
                "tpcb-like",
                "pipelined-select", "wal-heavy", "wide-lookup",
            ),
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Kind::Scenario => "scenario",
            Kind::Machine => "machine",
            Kind::Workload => "workload",
        }
    }

    /// A built-in file, or else a file whose path starts from `folder`.
    pub fn open(self, name: &str, folder: Option<&Path>) -> Result<Source, InputError> {
        if let Some((name, text)) = self.built_in().iter().find(|(known, _)| *known == name) {
            return Ok(Source::built_in(name, text));
        }
        let path = folder.unwrap_or(Path::new("")).join(name);
        if path.is_file() || name.ends_with(".ron") || name.contains(std::path::is_separator) {
            return Source::read(&path);
        }
        let has_it = |kind: &Kind| kind.built_in().iter().any(|(known, _)| *known == name);
        if let Some(kind) = [Kind::Machine, Kind::Workload].into_iter().find(has_it) {
            let error =
                InputError::new(format!("`{name}` is a {}, not a {}", kind.noun(), self.noun()));
            return Err(error.help(format!("give it with --{}", kind.noun())));
        }
        if path.is_dir() {
            let error = InputError::new(format!("`{name}` is a folder, not a {}", self.noun()));
            return Err(error.help("`pgcurve import` makes a scenario of a capture"));
        }
        let names = self.built_in().iter().map(|(name, _)| *name);
        Err(InputError::unknown(self.noun(), name, names).help("or give the path of a .ron file"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_in_the_folders_is_embedded() {
        let kinds = [
            (Kind::Scenario, "studies"),
            (Kind::Machine, "machines"),
            (Kind::Workload, "workloads"),
        ];
        for (kind, folder) in kinds {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(folder);
            let stem = |entry: std::fs::DirEntry| {
                entry.path().file_stem().unwrap().to_str().unwrap().to_owned()
            };
            let mut found: Vec<_> = folder.read_dir().unwrap().flatten().map(stem).collect();
            let mut embedded: Vec<_> = kind.built_in().iter().map(|file| file.0).collect();
            found.sort();
            embedded.sort();
            assert_eq!(found, embedded);
        }
    }
}
