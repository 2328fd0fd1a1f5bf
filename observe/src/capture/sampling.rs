//! Polls of `pg_stat_activity`, added up by state, wait event and statement.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pgcurve_experiment::base::interruption;
use pgcurve_experiment::base::progress::Progress;
use pgcurve_experiment::base::statistics::median;
use pgcurve_sim::Stream;

use super::clients::Clients;
use super::host::Host;
use super::session::Session;
use super::sheet::{Row, Sheet};
use super::{CaptureError, queries};
use crate::sql::shape;

const GAP_MIN: Duration = Duration::from_millis(5);
/// The sampler rests so many times as long as the server has worked for it.
const REST_PER_WORK: f64 = 50.0;
/// Two statements that are called equally often in each of so many stretches run together.
const STRETCHES: u32 = 5;
/// `pg_stat_activity` cuts a text short, so only the start of its shape is compared.
const COMPARED_CHARACTERS: usize = 400;
const OFFSETS_MAX: usize = 1000;
const SITUATION: [&str; 3] = ["state", "wait_event_type", "wait_event"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Statement {
    Id(i64),
    Shape(String),
}

#[derive(Default)]
struct Tally {
    count: u64,
    /// How long after its transaction's start the statement began.
    offsets_us: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Sampler {
    pub polls: u64,
    pub seconds: f64,
    own_active_s: f64,
    pub clients: Clients,
    /// At a few moments on the way, the calls of each entry.
    calls: Vec<BTreeMap<String, String>>,
    /// By the cells of `SITUATION`, and by statement.
    seen: BTreeMap<([String; 3], Statement), Tally>,
}

fn start_of_shape(sql: &str) -> String {
    shape(sql).chars().take(COMPARED_CHARACTERS).collect()
}

impl Sampler {
    /// An interrupt ends it early, with what it has.
    pub fn watch(session: &mut Session, length: Duration) -> Result<Sampler, CaptureError> {
        let query = queries::activity(session.release);
        let (mut sampler, start) = (Sampler::default(), Instant::now());
        sampler.clients.host = Host::of(&session.backend_pid, &session.port);
        // Uneven gaps cannot fall into step with the load.
        let mut random = Stream::new(0, "gaps", 0);
        let progress = Progress::of(length.as_secs() as usize, "seconds");
        interruption::defer();
        while start.elapsed() < length && !interruption::has_come() {
            sampler.add_poll(&session.read(&[&query])?);
            let stretch_end = length * (sampler.calls.len() as u32 + 1) / STRETCHES;
            if (stretch_end..length).contains(&start.elapsed()) {
                sampler.end_stretch(&session.read(queries::CALLS)?);
            }
            let rest_s = REST_PER_WORK * sampler.own_active_s / sampler.polls as f64;
            let gap = GAP_MIN.max(Duration::from_secs_f64(rest_s)).mul_f64(0.5 + random.uniform());
            std::thread::sleep(gap.min(length.saturating_sub(start.elapsed())));
            progress.reach(start.elapsed().as_secs() as usize);
        }
        sampler.clients.host.iter_mut().for_each(Host::look);
        sampler.seconds = start.elapsed().as_secs_f64();
        Ok(sampler)
    }

    fn add_poll(&mut self, sessions: &Sheet) {
        for session in sessions.iter() {
            let by_text = |_| Statement::Shape(start_of_shape(session.text("query")));
            let statement = session.text("id").parse().map_or_else(by_text, Statement::Id);
            let situation = SITUATION.map(|column| session.text(column).to_owned());
            let tally = self.seen.entry((situation, statement)).or_default();
            tally.count += 1;
            if tally.offsets_us.len() < OFFSETS_MAX {
                tally.offsets_us.extend(session.number("offset_s").map(|seconds| seconds * 1e6));
            }
            self.clients.see(session);
        }
        let worked_s = sessions.iter().filter_map(|session| session.number("worked_s"));
        self.own_active_s += worked_s.fold(0.0, f64::max).min(1.0);
        self.polls += 1;
    }

    fn end_stretch(&mut self, calls: &Sheet) {
        let pair = |row: Row| (row.text("entry").to_owned(), row.text("calls").to_owned());
        self.calls.push(calls.iter().map(pair).collect());
        self.clients.host.iter_mut().for_each(Host::look);
    }

    /// A statement is known by its id in `statements`. No text from a session is kept.
    pub fn sheet(&self, statements: &Sheet) -> Sheet {
        let mut ids: BTreeMap<String, &str> = BTreeMap::new();
        // Of two entries with one shape, the more frequent comes first and counts.
        for entry in statements.iter().filter(|entry| !entry.text("query").is_empty()) {
            ids.entry(start_of_shape(entry.text("query"))).or_insert(entry.text("queryid"));
        }
        let row = |((situation, statement), tally): (&([String; 3], Statement), &Tally)| {
            let id = match statement {
                Statement::Id(id) => id.to_string(),
                Statement::Shape(shape) => ids.get(shape).copied().unwrap_or_default().to_owned(),
            };
            let offset = (!tally.offsets_us.is_empty())
                .then(|| format!("{:.0}", median(tally.offsets_us.iter().copied()).max(0.0)));
            let [count, polls] = [tally.count, self.polls].map(|count| count.to_string());
            [&situation[..], &[id, count, polls, offset.unwrap_or_default()]].concat()
        };
        let columns = [&SITUATION[..], &["query_id", "count", "polls", "us_into_transaction"]];
        Sheet::new(&columns.concat(), self.seen.iter().map(row).collect())
    }

    /// Adds each entry's counts from between the snapshots.
    pub fn add_calls_to(&self, statements: &mut Sheet) {
        statements.put("calls_on_the_way", |entry| {
            let key = ["userid", "dbid", "queryid"].map(|column| entry.text(column)).join(" ");
            let counts = self.calls.iter().map(|calls| calls.get(&key).map_or("0", String::as_str));
            counts.collect::<Vec<&str>>().join(" ")
        });
    }

    /// With what the capture itself has added to the database's counters.
    pub fn connections(&self, session: &mut Session) -> Result<Sheet, CaptureError> {
        let mut sheet = session.read(&[&queries::connections(self.seconds)])?;
        self.clients.add_to(&mut sheet, self.polls, session.server_address);
        sheet.put("own_transactions", |_| self.polls.to_string());
        sheet.put("own_active_time", |_| format!("{:.1}", self.own_active_s * 1e3));
        Ok(sheet)
    }
}
