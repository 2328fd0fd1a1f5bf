//! The time between two snapshots, and what the server's counters gained in it.

use std::collections::BTreeMap;

use pgcurve_experiment::input::InputError;
use pgcurve_experiment::input::psql::{Listing, is_true};
use pgcurve_experiment::input::table::Row;

use super::Evidence;
use super::evictions::Evictions;
use super::statements::{Entry, Ran, Snapshot};
use crate::sql::{Asked, Kind};

const COUNTERS: [&str; 23] = [
    "numbackends",
    "xact_commit",
    "xact_rollback",
    "active_time",
    "idle_in_transaction_time",
    "sessions",
    "wal_records",
    "wal_sync",
    "wal_sync_time",
    "wal_write_time",
    "connections",
    "connections_used",
    "over_unix_sockets",
    "over_loopback",
    "over_tcp",
    "with_parameters",
    "long_transaction_xids",
    "own_transactions",
    "own_active_time",
    "client_cpu_time",
    "backend_cpu_time",
    "deadlocks",
    "dealloc",
];
pub(super) const TIME_COLUMNS: [&str; 9] = [
    "now",
    "sampled_at",
    "clock_timestamp",
    "current_timestamp",
    "statement_timestamp",
    "ts",
    "time",
    "timestamp",
    "sample_time",
];

/// In seconds. Without an offset it is taken as UTC, which does no harm to a difference.
pub(super) fn time_of(listing: &Listing, row: &Row) -> Option<f64> {
    let text =
        TIME_COLUMNS.iter().map(|name| listing.text(row, name)).find(|text| !text.is_empty())?;
    let time: jiff::Timestamp = text.parse().or_else(|_| format!("{text}Z").parse()).ok()?;
    Some(time.as_microsecond() as f64 / 1e6)
}

/// One row of a view of counters.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    file: String,
    at_s: Option<f64>,
    /// A database's number and name.
    names: [String; 2],
    reset: String,
    pub is_standby: bool,
    values: BTreeMap<&'static str, f64>,
}

impl Reading {
    pub fn all(listing: &Listing) -> Result<Vec<Reading>, InputError> {
        let columns: Vec<_> = COUNTERS
            .into_iter()
            .filter_map(|name| Some((name, listing.column(&[name])?)))
            .collect();
        let reading = |row: &Row| {
            let mut values = BTreeMap::new();
            for (name, column) in &columns {
                values.extend(column.amount(row)?.map(|value| (*name, value)));
            }
            Ok(Reading {
                file: listing.source.name.clone(),
                at_s: time_of(listing, row),
                names: ["datid", "datname"].map(|name| listing.text(row, name).to_owned()),
                reset: listing.text(row, "stats_reset").to_owned(),
                is_standby: is_true(listing.text(row, "is_standby")),
                values,
            })
        };
        listing.rows.iter().map(reading).collect()
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.values.get(name).copied()
    }
}

/// The first and the last of several readings of one thing.
struct Span<'a>(&'a Reading, &'a Reading);

impl<'a> Span<'a> {
    fn of(
        readings: impl Iterator<Item = &'a Reading>,
        counter: &str,
    ) -> Result<Option<Span<'a>>, InputError> {
        let mut readings: Vec<&Reading> = readings.collect();
        readings.sort_by(|a, b| {
            (a.at_s, a.get(counter))
                .partial_cmp(&(b.at_s, b.get(counter)))
                .expect("both are numbers")
        });
        let [first, .., last] = readings[..] else { return Ok(None) };
        // Up to release 14, a database gets its time of reset with its first counts.
        let is_first = first.reset.is_empty() && first.get(counter) == Some(0.0);
        if first.reset != last.reset && !is_first || last.get(counter) < first.get(counter) {
            return Err(InputError::new(format!(
                "the statistics were reset between {} and {}",
                first.file, last.file
            ))
            .help("leave these two files out"));
        }
        Ok((first.values != last.values || first.at_s != last.at_s).then_some(Span(first, last)))
    }

    fn gain(&self, name: &str) -> Option<f64> {
        Some((self.1.get(name)? - self.0.get(name)?).max(0.0))
    }

    fn times(&self) -> Option<(f64, f64)> {
        self.0.at_s.zip(self.1.at_s)
    }
}

#[derive(Default)]
pub(super) struct Period {
    pub entries: Vec<Entry>,
    pub elsewhere: Vec<Entry>,
    pub asked_by_sessions: BTreeMap<Asked, f64>,
    pub evictions: Option<Evictions>,
    pub seconds: Option<f64>,
    pub is_length_given: bool,
    /// When it began and ended.
    pub times: Option<(f64, f64)>,
    /// With the rollbacks.
    pub commits: Option<f64>,
    pub rollbacks: f64,
    /// Of the log.
    pub syncs: Option<f64>,
    pub active_s: Option<f64>,
    pub idle_in_transaction_s: Option<f64>,
    pub sessions_begun: Option<f64>,
    pub backends: Option<f64>,
    /// Writing and syncing the log once.
    pub flush_us: Option<f64>,
}

impl Period {
    pub fn of(
        evidence: &Evidence,
        interval_s: Option<f64>,
        remarks: &mut Vec<String>,
    ) -> Result<Period, InputError> {
        let snapshots = Snapshot::in_order(&evidence.snapshots, remarks);
        let Some((last, earlier)) = snapshots.split_last() else {
            remarks.extend(
                interval_s
                    .map(|_| "--interval has no effect without pg_stat_statements.".to_owned()),
            );
            return Ok(Period::default());
        };
        let first = earlier.first().copied();
        if earlier.len() > 1 {
            remarks.push(format!(
                "Of {} snapshots, the first and the last are used.",
                snapshots.len()
            ));
        }
        let rounds = match first {
            Some(_) => Span::of(evidence.statements_info.iter(), "dealloc")?
                .and_then(|it| it.gain("dealloc")),
            None => evidence.statements_info.last().and_then(|it| it.get("dealloc")),
        };
        let evictions = Evictions::of(rounds, last.entries(), &evidence.conf);
        let Ran { entries, database, elsewhere, asked_by_sessions } =
            last.since(first, evictions.is_some(), remarks)?;
        let most = |a: &&Reading, b: &&Reading| {
            a.get("xact_commit").partial_cmp(&b.get("xact_commit")).expect("a count is a number")
        };
        let named = evidence
            .databases
            .iter()
            .filter(|it| !database.is_empty() && it.names.contains(&database))
            .max_by(most);
        let names = named.or(evidence.databases.iter().max_by(most)).map(|it| &it.names);
        // Beside one snapshot, which counts from its own reset, these would be of another time.
        let own = Span::of(
            evidence.databases.iter().filter(|it| Some(&it.names) == names),
            "xact_commit",
        )?
        .filter(|_| first.is_some());
        if own.is_none() && !evidence.databases.is_empty() {
            remarks.push("pg_stat_database is not used. It takes two snapshots of it, beside two of pg_stat_statements.".to_owned());
        }
        let wal = Span::of(evidence.wal.iter(), "wal_records")?;
        let gain = |name: &str| own.as_ref()?.gain(name);
        let by_capture =
            |name: &str| evidence.connections.as_ref().and_then(|it| it.get(name)).unwrap_or(0.0);
        let of_log = |name: &str| {
            wal.as_ref()
                .map_or(evidence.wal.last()?.get(name), |span| span.gain(name))
                .filter(|&it| it > 0.0)
        };
        let times = first.and_then(|first| first.at_s.zip(last.at_s));
        let times = times
            .or(own.as_ref().and_then(Span::times))
            .or(wal.as_ref().and_then(Span::times).filter(|_| first.is_some()));
        let seconds = times.map(|(from, to)| to - from).filter(|&seconds| seconds > 0.0);
        if let Some((given, own)) =
            interval_s.zip(seconds).filter(|(given, own)| (given / own - 1.0).abs() > 0.02)
        {
            remarks.push(format!("--interval gives {given} s, and is followed, though the files are {own:.1} s apart."));
        }
        Ok(Period {
            entries,
            elsewhere,
            asked_by_sessions,
            evictions,
            seconds: interval_s.or(seconds),
            is_length_given: interval_s.is_some(),
            times,
            commits: gain("xact_commit").map(|it| {
                it + gain("xact_rollback").unwrap_or(0.0) - by_capture("own_transactions")
            }),
            rollbacks: gain("xact_rollback").unwrap_or(0.0),
            syncs: wal.as_ref().and_then(|_| of_log("wal_sync")),
            active_s: gain("active_time")
                .map(|ms| (ms - by_capture("own_active_time")) / 1e3)
                .filter(|&it| it > 0.0),
            idle_in_transaction_s: gain("idle_in_transaction_time").map(|ms| ms / 1e3),
            sessions_begun: gain("sessions"),
            backends: own.as_ref().and_then(|span| span.1.get("numbackends")),
            flush_us: of_log("wal_sync_time")
                .zip(of_log("wal_sync"))
                .map(|(ms, syncs)| 1e3 * (ms + of_log("wal_write_time").unwrap_or(0.0)) / syncs),
        })
    }

    /// The calls of BEGIN. Some releases count a prepared one only once.
    pub fn begins(&self) -> f64 {
        self.entries
            .iter()
            .filter(|it| it.meaning.kind == Kind::Begin)
            .map(|it| it.counts.calls)
            .sum()
    }

    pub fn top_level(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.entries.iter().filter(|it| !it.is_nested)
    }
}
