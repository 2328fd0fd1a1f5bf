//! The settings and pgbench commands that would check a simulated point on a real machine.

use pgcurve_experiment::input::sql_of_workload;
use pgcurve_experiment::results::VariantRecord;
use pgcurve_experiment::scenario::workloads_of_builds;
use pgcurve_models::{ISOLATION, MAX_WAL_SIZE, PARTITIONS, PROTOCOL, SCALE, SHARED_BUFFERS};

/// Those that the server takes under the same name, with the same values.
const OF_SERVER: [&str; 13] = [
    "shared_buffers",
    "max_wal_size",
    "synchronous_commit",
    "fsync",
    "full_page_writes",
    "wal_buffers",
    "wal_level",
    "commit_delay",
    "commit_siblings",
    "max_locks_per_transaction",
    "plan_cache_mode",
    "transaction_buffers",
    "subtransaction_buffers",
];
const SPARE_CONNECTIONS: u32 = 10;

/// Lines for a shell. There are none for a workload that pgcurve has no SQL of.
pub fn commands(
    [variant, patched]: [&VariantRecord; 2],
    clients: &[u32],
    idle: u32,
) -> Vec<String> {
    let (name, value) = (variant.workload_name.as_str(), |key: &str| &variant.settings[key]);
    let scale = value(SCALE.key);
    // A shard of an earlier release lacks the settings that came later.
    let partitions: u32 =
        variant.settings.get(PARTITIONS.key).and_then(|it| it.parse().ok()).unwrap_or_default();
    let (loading, script) = match sql_of_workload(name) {
        Some([script, tables]) => {
            let mut lines =
                vec![format!("psql -v scale={scale} -v partitions={partitions} <<'END'")];
            lines.extend(tables.lines().filter(|it| !it.is_empty()).map(str::to_owned));
            lines.extend(["VACUUM ANALYZE;", "END", "cat > load.sql <<'END'"].map(str::to_owned));
            lines.extend(script.lines().chain(["END"]).map(str::to_owned));
            (lines, format!("-n -s {scale} -f load.sql"))
        }
        None if workloads_of_builds().contains(&name) => {
            let split = (partitions > 0).then(|| format!(" --partitions={partitions}"));
            (
                vec![format!("pgbench -i -s {scale}{}", split.unwrap_or_default())],
                format!("-b {name}"),
            )
        }
        None => return Vec::new(),
    };
    let most = clients.iter().max().copied().unwrap_or_default();
    let mut lines = vec![format!("# max_connections = {}", most + idle + SPARE_CONNECTIONS)];
    // The defaults of these two are not PostgreSQL's.
    let generous = [SHARED_BUFFERS.key, MAX_WAL_SIZE.key];
    let is_stated = |key: &&str| variant.changes.contains_key(*key) || generous.contains(key);
    let stated =
        OF_SERVER.into_iter().filter(|key| variant.settings.contains_key(*key)).filter(is_stated);
    lines.extend(stated.map(|key| format!("# {key} = {}", value(key))));
    lines.extend(
        variant.changes.get(ISOLATION.key).map(|level| {
            format!("# default_transaction_isolation = '{}'", level.replace('-', " "))
        }),
    );
    let own = OF_SERVER
        .into_iter()
        .filter(|key| patched.settings.get(*key) != variant.settings.get(*key));
    lines.extend(own.map(|key| format!("# with the patch: {key} = {}", patched.settings[key])));
    let flush_us = variant.machine.value("log_flush_us");
    lines.extend(
        variant
            .workload
            .writes()
            .then(|| format!("# the WAL on a disk that flushes in about {flush_us:.0} us")),
    );
    lines.extend(loading);
    if idle > 0 {
        lines.push("echo '\\sleep 1 s' > idle.sql".to_owned());
        lines.push(format!("pgbench -n -f idle.sql -c {idle} -T {} &", 70 * clients.len()));
    }
    let protocol = value(PROTOCOL.key);
    let run = |count: &u32| format!("pgbench {script} -M {protocol} -c {count} -j {count} -T 60");
    lines.extend(clients.iter().map(run));
    lines
}
