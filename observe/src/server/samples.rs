//! Samples of `pg_stat_activity`: a row for each backend, or counts of them.

use std::collections::{BTreeMap, BTreeSet};

use pgcurve_experiment::input::InputError;
use pgcurve_experiment::input::psql::{Column, Listing};
use pgcurve_experiment::input::table::Row;
use pgcurve_models::{CLIENT_READ, RUNNING, newest_name};

use super::counters::{TIME_COLUMNS, time_of};

/// These come after a statement's own time, at the commit.
const COMMIT_WAITS: [&str; 6] = [
    "IO:WalSync",
    "IO:WalWrite",
    "LWLock:WALWrite",
    "IPC:SyncRep",
    "IPC:ProcarrayGroupUpdate",
    "IPC:XactGroupUpdate",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Active,
    InTransaction,
    Idle,
}

struct Sampled {
    state: State,
    /// As the server names it.
    event: String,
    id: String,
    count: f64,
    offset_us: Option<f64>,
}

pub(super) struct Samples {
    pub file: String,
    pub polls: f64,
    /// `capture` has taken them between its snapshots.
    pub is_captured: bool,
    /// Of the first poll and the last.
    pub times: Option<(f64, f64)>,
    rows: Vec<Sampled>,
    by_id: BTreeMap<String, Vec<usize>>,
}

/// How often one statement was seen in each state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seen {
    pub running: f64,
    /// All waits within its own time, of which the next two are parts.
    pub waiting: f64,
    pub for_rows: f64,
    pub for_advisory_locks: f64,
    /// It was the last statement of a session in a transaction, or of one outside.
    pub in_block: f64,
    pub alone: f64,
    /// How long after its transaction's start it begins.
    pub offset_us: Option<f64>,
}

/// A list of counts has no `pid`, and its query may have given the count any name.
fn count_column<'a>(listing: &'a Listing) -> Option<Column<'a>> {
    const USUAL: [&str; 6] = ["count", "sessions", "backends", "samples", "n", "cnt"];
    const WORDS: [&str; 7] =
        ["count", "sessions", "backends", "connections", "total", "num", "waiting"];
    let is_count = |name: &&String| {
        let is_whole =
            |row: &Row| listing.text(row, name).bytes().all(|it| it.is_ascii_digit() || it == b',');
        name.split('_').any(|word| WORDS.contains(&word)) && listing.rows.iter().all(is_whole)
    };
    let other = listing.columns.iter().find(is_count).filter(|_| !listing.has("pid"));
    listing.column(&USUAL).or_else(|| listing.column(&[other?]))
}

impl Samples {
    /// The listings of one file.
    pub fn read(listings: &[&Listing]) -> Result<Samples, InputError> {
        let (mut rows, mut polls, mut times) = (Vec::new(), 0.0, Vec::new());
        for listing in listings {
            let [given, offset] = ["polls", "us_into_transaction"].map(|it| listing.column(&[it]));
            let count = count_column(listing);
            let (mut instants, mut repeats): (BTreeSet<&str>, BTreeMap<&str, f64>) =
                Default::default();
            let mut own_polls: f64 = 1.0;
            for row in &listing.rows {
                let text = |name: &str| listing.text(row, name);
                instants.extend(
                    TIME_COLUMNS
                        .into_iter()
                        .chain(["sample", "poll"])
                        .map(text)
                        .find(|it| !it.is_empty()),
                );
                *repeats.entry(text("pid")).or_default() += f64::from(listing.has("pid"));
                own_polls = own_polls.max(given.map_or(Ok(1.0), |it| it.filled(row))?);
                times.extend(time_of(listing, row));
                let (kind, event) = (text("wait_event_type"), text("wait_event"));
                let is_client = ["", "client backend"].contains(&text("backend_type"))
                    && kind != "Activity"
                    && !(listing.has("state") && text("state").is_empty())
                    && !text("query").contains("pg_stat_activity");
                let state = match text("state") {
                    "idle" => State::Idle,
                    state if state.starts_with("idle") => State::InTransaction,
                    "" if event == "ClientRead" => State::Idle,
                    _ => State::Active,
                };
                let (count, offset_us) = (
                    count.map_or(Ok(1.0), |it| it.filled(row))?,
                    offset.map_or(Ok(None), |it| it.amount(row))?,
                );
                let event = if event.is_empty() || kind == "CPU" {
                    RUNNING.to_owned()
                } else {
                    format!("{kind}:{event}")
                };
                rows.extend(is_client.then(|| Sampled {
                    state,
                    event,
                    id: text("query_id").to_owned(),
                    count,
                    offset_us,
                }));
            }
            polls += if instants.is_empty() {
                repeats.into_values().fold(own_polls, f64::max)
            } else {
                instants.len() as f64
            };
        }
        let mut by_id: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (place, row) in rows.iter().enumerate().filter(|it| !it.1.id.is_empty()) {
            by_id.entry(row.id.clone()).or_default().push(place);
        }
        let ends =
            times.iter().copied().reduce(f64::min).zip(times.iter().copied().reduce(f64::max));
        Ok(Samples {
            file: listings[0].source.short_name(),
            polls,
            is_captured: listings[0].has("polls"),
            times: ends,
            rows,
            by_id,
        })
    }

    pub fn names_statements(&self) -> bool {
        !self.by_id.is_empty()
    }

    /// The mean number of sessions that pass a test of their state and their event's newest name.
    pub fn sessions(&self, is_wanted: impl Fn(State, &str) -> bool) -> f64 {
        let wanted = self.rows.iter().filter(|row| is_wanted(row.state, &newest_name(&row.event)));
        wanted.map(|row| row.count).sum::<f64>() / self.polls
    }

    /// Those that wait for their clients are left out.
    pub fn by_event(&self) -> BTreeMap<String, f64> {
        let mut sessions: BTreeMap<String, f64> = BTreeMap::new();
        for row in self.rows.iter().filter(|row| row.event != CLIENT_READ && row.count > 0.0) {
            *sessions.entry(row.event.clone()).or_default() += row.count / self.polls;
        }
        sessions
    }

    pub fn seen(&self, ids: &[String]) -> Seen {
        let ids: BTreeSet<&String> = ids.iter().collect();
        let (mut seen, mut most) = (Seen::default(), 0.0);
        for row in ids
            .into_iter()
            .filter_map(|id| self.by_id.get(id))
            .flatten()
            .map(|&place| &self.rows[place])
        {
            let event = newest_name(&row.event);
            match row.state {
                State::Idle => seen.alone += row.count,
                State::InTransaction => seen.in_block += row.count,
                State::Active if event == RUNNING => seen.running += row.count,
                State::Active
                    if COMMIT_WAITS.contains(&event.as_str()) || event.starts_with("Client:") => {}
                State::Active => seen.waiting += row.count,
            }
            seen.for_rows += if ["Lock:transactionid", "Lock:tuple"].contains(&event.as_str()) {
                row.count
            } else {
                0.0
            };
            seen.for_advisory_locks += if event == "Lock:advisory" { row.count } else { 0.0 };
            if row.offset_us.is_some() && row.count > most {
                (seen.offset_us, most) = (row.offset_us, row.count);
            }
        }
        seen
    }
}
