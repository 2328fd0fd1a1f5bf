//! The settings and pgbench commands that would check a simulated point on a real machine.

use std::collections::BTreeMap;

use pgcurve_experiment::results::{Load, VariantRecord};
use pgcurve_experiment::scenario::{is_run_length, quoted};
use pgcurve_models::{
    ISOLATION, MAX_CONNECTIONS, PARTITIONS, PROTOCOL, RATE, RECONNECT, SCALE, SHARED_BUFFERS,
    Setting, THREADS, grows_with_scale,
};

const SPARE_CONNECTIONS: u32 = 10;
const DEFAULT_CONNECTIONS: u32 = 100;
const BUFFERS_OF_A_BUILD: &str = "enough for all the data";
const RUN_S: usize = 60;
/// A longer file that makes the tables is a dump, which no mail should carry.
const INIT_LINES_MAX: usize = 200;
/// Loads share the names of tables, with each other and perhaps with the reader's own.
const NEW_DATABASE: &str = "export PGDATABASE=check_$(date +%s)_$$; createdb";
const UNLOGGED_TABLES: &str = "unlogged_tables";

/// Lines for a shell. There are none for a workload that pgcurve has no SQL of.
pub fn commands(both: [&VariantRecord; 2], clients: &[u32], idle: u32) -> Vec<String> {
    let connections = clients.iter().max().copied().unwrap_or_default() + idle + SPARE_CONNECTIONS;
    let [Some(base), Some(patch)] = both.map(|variant| Recipe::of(variant, clients, connections))
    else {
        return Vec::new();
    };
    let mut lines =
        Vec::from_iter(base.server.iter().map(|(key, value)| format!("# {key} = {value}")));
    let own = patch.server.iter().filter(|(key, value)| base.server.get(*key) != Some(value));
    lines.extend(own.map(|(key, value)| format!("# with the patch: {key} = {value}")));
    let dropped = base.server.keys().filter(|key| !patch.server.contains_key(*key));
    lines.extend(dropped.map(|key| format!("# with the patch: {key} at its default")));
    let disk = |us: f64| format!("the WAL on a disk that flushes in about {us:.0} us");
    lines.extend(base.flush_us.map(|us| format!("# {}", disk(us))));
    let other_disk = patch.flush_us.filter(|&us| base.flush_us != Some(us));
    lines.extend(other_disk.map(|us| format!("# with the patch: {}", disk(us))));
    let shared = base.left_out.iter().filter(|it| patch.left_out.contains(it));
    lines.extend(shared.map(|it| format!("# simulated, and not set up here: {it}")));

    let idling = [
        "echo '\\sleep 1 s' > idle.sql".to_owned(),
        format!("pgbench -n -f idle.sql -c {idle} -T {} &", (RUN_S + 10) * clients.len()),
    ];
    let idling = if idle > 0 { &idling[..] } else { &[] };
    lines.extend([&base.loading, idling, &base.runs].concat());
    let has_own_tables = patch.loading != base.loading;
    if has_own_tables || patch.runs != base.runs {
        lines.push("# with the patch, these instead:".to_owned());
        let loading = if has_own_tables { &patch.loading[..] } else { &[] };
        lines.extend([loading, idling, &patch.runs].concat());
    }
    lines
}

/// How to run one variant for real.
struct Recipe {
    server: BTreeMap<String, String>,
    flush_us: Option<f64>,
    /// Settings that neither the server nor pgbench takes.
    left_out: Vec<String>,
    loading: Vec<String>,
    runs: Vec<String>,
}

impl Recipe {
    fn of(variant: &VariantRecord, clients: &[u32], connections: u32) -> Option<Recipe> {
        let load = variant.load()?;
        let mut server = variant.server_settings();
        if connections > DEFAULT_CONNECTIONS {
            server.entry(MAX_CONNECTIONS.key.to_owned()).or_insert(connections.to_string());
        }
        server.entry(SHARED_BUFFERS.key.to_owned()).or_insert(BUFFERS_OF_A_BUILD.to_owned());
        server.extend(variant.changes.get(ISOLATION.key).map(|level| {
            ("default_transaction_isolation".to_owned(), format!("'{}'", level.replace('-', " ")))
        }));
        let is_taken = |key: &str| {
            let options = [&ISOLATION, &PARTITIONS, &PROTOCOL, &RATE, &RECONNECT, &SCALE, &THREADS];
            options.iter().any(|it| it.key == key)
                || key == UNLOGGED_TABLES && load.init.is_none()
                || server.contains_key(key)
                || variant.machine.costs.contains_key(key)
                || is_run_length(key)
        };
        let left_out = variant.changes.iter().filter(|it| !is_taken(it.0));
        Some(Recipe {
            left_out: left_out.map(|(key, value)| format!("{key}={value}")).collect(),
            flush_us: variant.workload.writes().then(|| variant.machine.value("log_flush_us")),
            loading: loading(&load, variant),
            runs: clients.iter().map(|&count| run(&load, variant, count)).collect(),
            server,
        })
    }
}

fn loading(load: &Load, variant: &VariantRecord) -> Vec<String> {
    let (scale, partitions) = (scale(variant), number(variant, &PARTITIONS));
    let psql = format!("psql -v ON_ERROR_STOP=1 -v scale={scale} -v partitions={partitions}");
    let mut lines = match load.init.as_ref().map(|it| &it.text) {
        Some(text) if text.lines().count() > INIT_LINES_MAX => {
            vec![format!("{psql} -f tables.sql  # too long for this mail")]
        }
        Some(text) => {
            let vacuuming = "psql -c 'VACUUM ANALYZE'".to_owned();
            [fed_to(&psql, text), vec![vacuuming]].concat()
        }
        None => {
            let mut line = format!("pgbench -i -s {scale}");
            line.extend((partitions > 0.0).then(|| format!(" --partitions={partitions}")));
            line.extend(is_on(variant, UNLOGGED_TABLES).then_some(" --unlogged-tables"));
            vec![line]
        }
    };
    lines.insert(0, NEW_DATABASE.to_owned());
    for (place, script) in load.scripts.iter().enumerate() {
        lines.extend(fed_to(&format!("cat > {}", file_of(place)), &script.text));
    }
    lines
}

fn run(load: &Load, variant: &VariantRecord, clients: u32) -> String {
    let mut line = match load.scripts.is_empty() {
        true => format!("pgbench -b {}", quoted(variant.workload_name.clone())),
        false => format!("pgbench -n -s {}", scale(variant)),
    };
    for (place, script) in load.scripts.iter().enumerate() {
        line += &format!(" -f {}", file_of(place));
        line.extend((load.scripts.len() > 1).then(|| format!("@{}", script.weight)));
    }
    let threads = Some(number(variant, &THREADS) as u32).filter(|&it| it > 0);
    let (protocol, threads) =
        (&variant.settings[PROTOCOL.key], threads.unwrap_or(clients).min(clients));
    line += &format!(" -M {protocol} -c {clients} -j {threads} -T {RUN_S}");
    line.extend(variant.offered_rate().map(|rate| format!(" -R {rate}")));
    line.extend(is_on(variant, RECONNECT.key).then_some(" -C"));
    line
}

/// Where the written model ignores the scale, its SQL has the same size at the default one.
fn scale(variant: &VariantRecord) -> String {
    let is_written = variant.build.is_none() && variant.scripts.is_empty();
    match is_written && !grows_with_scale(&variant.workload) {
        true => SCALE.default.to_owned(),
        false => number(variant, &SCALE).to_string(),
    }
}

/// A shard of an earlier release lacks the settings that came later.
fn number(variant: &VariantRecord, setting: &Setting) -> f64 {
    variant.settings.get(setting.key).and_then(|it| it.parse().ok()).unwrap_or_default()
}

fn is_on(variant: &VariantRecord, key: &str) -> bool {
    variant.settings.get(key).is_some_and(|it| it == "on")
}

fn file_of(place: usize) -> String {
    format!("load{}.sql", place + 1)
}

/// A here-document, ended by a word that is no line of the text.
fn fed_to(command: &str, text: &str) -> Vec<String> {
    let mut end = "EOF".to_owned();
    while text.contains(&end) {
        end.push('F');
    }
    let lines = text.trim().lines().map(str::to_owned);
    [format!("{command} <<'{end}'")].into_iter().chain(lines).chain([end]).collect()
}
