//! Polls of `pg_stat_activity`, added up by state, wait event and statement.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pgcurve_sim::Stream;

use super::session::{Session, Sheet};
use super::{CaptureError, queries};
use crate::base::interruption;
use crate::base::statistics::median;
use crate::import::sql::shape;
use crate::sweep::Progress;

const GAP_MIN: Duration = Duration::from_millis(5);
/// The sampler rests so many times as long as the server has worked for it.
const REST_PER_WORK: f64 = 50.0;
/// Two statements that are called equally often in each of so many stretches run together.
const STRETCHES: u32 = 5;
/// `pg_stat_activity` cuts a text short, so only the start of its shape is compared.
const COMPARED_CHARACTERS: usize = 400;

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
    with_parameters: u64,
    /// At a few moments on the way, the calls of each entry.
    calls: Vec<BTreeMap<String, String>>,
    /// By state, wait event and statement.
    seen: BTreeMap<(String, String, Statement), Tally>,
}

fn start_of_shape(sql: &str) -> String {
    shape(sql).chars().take(COMPARED_CHARACTERS).collect()
}

impl Sampler {
    /// An interrupt ends it early, with what it has.
    pub fn watch(session: &mut Session, length: Duration) -> Result<Sampler, CaptureError> {
        let query =
            session.client.prepare(queries::ACTIVITY[usize::from(session.release >= 14)])?;
        let (mut sampler, start) = (Sampler::default(), Instant::now());
        // Uneven gaps cannot fall into step with the load.
        let mut random = Stream::new(0, "gaps", 0);
        let (progress, is_stopped) =
            (Progress::of(length.as_secs() as usize, "seconds"), interruption::deferred());
        while start.elapsed() < length && !is_stopped() {
            let mut worked_s = 0.0;
            for row in session.client.query(&query, &[])? {
                let text = |place: usize| {
                    row.try_get::<_, Option<&str>>(place).ok().flatten().unwrap_or_default()
                };
                let by_text = || Statement::Shape(start_of_shape(text(3)));
                let statement =
                    row.try_get::<_, Option<i64>>(2)?.map_or_else(by_text, Statement::Id);
                let tally = sampler
                    .seen
                    .entry((text(0).to_owned(), text(1).to_owned(), statement))
                    .or_default();
                tally.count += 1;
                tally.offsets_us.extend(
                    row.try_get::<_, Option<f64>>(4)?
                        .filter(|_| tally.count < 1000)
                        .map(|s| s * 1e6),
                );
                sampler.with_parameters +=
                    u64::from(row.try_get::<_, Option<bool>>(6)? == Some(true));
                worked_s = row.try_get::<_, f64>(5)?.clamp(worked_s, 1.0);
            }
            (sampler.polls, sampler.own_active_s) =
                (sampler.polls + 1, sampler.own_active_s + worked_s);
            if start.elapsed() > length * (sampler.calls.len() as u32 + 1) / STRETCHES
                && start.elapsed() < length
            {
                let sheet = session.read(queries::CALLS)?;
                let pairs = sheet.cells("entry").zip(sheet.cells("calls"));
                sampler.calls.push(
                    pairs.map(|(entry, calls)| (entry.to_owned(), calls.to_owned())).collect(),
                );
            }
            let rest_s = REST_PER_WORK * sampler.own_active_s / sampler.polls as f64;
            let gap = GAP_MIN.max(Duration::from_secs_f64(rest_s)).mul_f64(0.5 + random.uniform());
            std::thread::sleep(gap.min(length.saturating_sub(start.elapsed())));
            progress.reach(start.elapsed().as_secs() as usize);
        }
        sampler.seconds = start.elapsed().as_secs_f64();
        Ok(sampler)
    }

    /// A statement is known by its id in `statements`. No text from a session is kept.
    pub fn sheet(&self, statements: &Sheet) -> Sheet {
        let known: Vec<(String, &str)> = statements
            .cells("query")
            .map(start_of_shape)
            .zip(statements.cells("queryid"))
            .collect();
        // Of two entries with one shape, the more frequent comes first and counts.
        let ids: BTreeMap<String, &str> = known.into_iter().rev().collect();
        let row = |((state, event, statement), tally): (&(String, String, Statement), &Tally)| {
            let id = match statement {
                Statement::Id(id) => id.to_string(),
                Statement::Shape(shape) => ids.get(shape).copied().unwrap_or_default().to_owned(),
            };
            let (kind, event) = event.split_once(':').unwrap_or_default();
            let offset = (!tally.offsets_us.is_empty())
                .then(|| format!("{:.0}", median(tally.offsets_us.iter().copied()).max(0.0)));
            let [count, polls] = [tally.count, self.polls].map(|count| count.to_string());
            vec![
                state.clone(),
                kind.to_owned(),
                event.to_owned(),
                id,
                count,
                polls,
                offset.unwrap_or_default(),
            ]
        };
        let columns = [
            "state",
            "wait_event_type",
            "wait_event",
            "query_id",
            "count",
            "polls",
            "us_into_transaction",
        ];
        Sheet {
            columns: columns.map(str::to_owned).to_vec(),
            rows: self.seen.iter().map(row).collect(),
        }
    }

    /// Adds each entry's counts from between the snapshots.
    pub fn add_calls_to(&self, statements: &mut Sheet) {
        let keys = statements
            .cells("userid")
            .zip(statements.cells("dbid"))
            .zip(statements.cells("queryid"));
        let keys: Vec<String> =
            keys.map(|((user, database), id)| format!("{user} {database} {id}")).collect();
        statements.columns.push("calls_on_the_way".to_owned());
        for (row, key) in statements.rows.iter_mut().zip(keys) {
            let counts = self.calls.iter().map(|calls| calls.get(&key).map_or("0", String::as_str));
            row.push(counts.collect::<Vec<&str>>().join(" "));
        }
    }

    /// With what the capture itself has added to the database's counters.
    pub fn connections(&self, session: &mut Session) -> Result<Sheet, CaptureError> {
        let mut sheet = session.read(queries::CONNECTIONS)?;
        sheet
            .columns
            .extend(["with_parameters", "own_transactions", "own_active_time"].map(str::to_owned));
        for row in &mut sheet.rows {
            row.extend([
                self.with_parameters.to_string(),
                self.polls.to_string(),
                format!("{:.1}", self.own_active_s * 1e3),
            ]);
        }
        Ok(sheet)
    }
}
