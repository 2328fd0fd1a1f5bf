//! Watching a running server, and saving what `import` needs as plain files.

mod clients;
mod host;
mod psql;
mod queries;
mod sampling;
mod session;
mod settings;
mod sheet;
mod snapshot;

use std::time::Duration;

use pgcurve_experiment::base::terminal;
use pgcurve_experiment::input::InputError;

use sampling::Sampler;
use session::Session;
use settings::Settings;
use snapshot::{Gain, Snapshot};

const SETTINGS: &str = "settings.csv";
const SAMPLES: &str = "wait_samples.csv";
const CONNECTIONS: &str = "connections.csv";

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    /// What the user has to change.
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{0}")]
    Server(String),
}

pub struct Capture {
    pub files: Vec<(String, Vec<u8>)>,
    /// One line on what was seen.
    pub summary: String,
}

fn numbered(file: &str, snapshot: u32) -> String {
    format!("{file}_{snapshot}.csv")
}

/// All that a capture can have.
pub fn file_names() -> Vec<String> {
    let facts = queries::FACTS.iter().map(|query| query.file);
    let counters = queries::COUNTERS.iter().flat_map(|it| [1, 2].map(|nth| numbered(it.file, nth)));
    let plain = facts.chain([SETTINGS, SAMPLES, CONNECTIONS]).map(str::to_owned);
    let mut names: Vec<String> = plain.chain(counters).collect();
    names.sort();
    names.dedup();
    names
}

/// `conninfo` is as psql takes it.
pub fn capture(conninfo: &str, length: Duration) -> Result<Capture, CaptureError> {
    let mut session = Session::open(conninfo)?;
    let settings = Settings::read(&mut session)?;
    let mut files = Vec::new();
    for query in &queries::FACTS {
        files.push((query.file.to_owned(), session.read(query.statements)?));
    }
    let before = Snapshot::take(&mut session)?;
    let sampler = Sampler::watch(&mut session, length)?;
    let mut after = Snapshot::take(&mut session)?;
    let entries_max = settings.number("pg_stat_statements.max").unwrap_or(f64::MAX);
    if let Some(view) = after.reset_since(&before, entries_max) {
        return Err(CaptureError::Server(format!(
            "the statistics in {view} were reset during the capture, so nothing was written. Capture again"
        )));
    }
    sampler.add_calls_to(after.statements_mut());
    let gains = after.gains_since(&before);
    let work = work_among(&gains)?;
    let summary = format!(
        "PostgreSQL {}: {} calls of {} statements in {:.0} s, and {} samples of the sessions.",
        session.release,
        work.iter().map(|it| it.calls).sum::<f64>(),
        work.len(),
        sampler.seconds,
        sampler.polls
    );
    let login = sampler.clients.commonest_login();
    files.push((SETTINGS.to_owned(), settings.of_the_application(&work, login)));
    files.push((SAMPLES.to_owned(), sampler.sheet(after.statements())));
    files.push((CONNECTIONS.to_owned(), sampler.connections(&mut session)?));
    for (snapshot, nth) in [(before, 1), (after, 2)] {
        files.extend(snapshot.0.into_iter().map(|(file, sheet)| (numbered(file, nth), sheet)));
    }
    let files = files.into_iter().map(|(name, sheet)| (name, sheet.csv()));
    Ok(Capture { files: files.collect(), summary })
}

/// The application's statements. Without any, there is nothing to import.
fn work_among<'a>(gains: &'a [Gain<'a>]) -> Result<Vec<&'a Gain<'a>>, InputError> {
    const ADVICE: &str = "connect to the application's own database, while it is at work";
    let work: Vec<&Gain> = gains.iter().filter(|it| it.is_work()).collect();
    if work.is_empty() {
        let fault = "no statement ran in this database during the capture, so nothing was written";
        return Err(InputError::new(fault).help(ADVICE));
    }
    let calls = |is_here: bool| {
        let there = gains.iter().filter(|it| it.entry.is("is_captured") == is_here);
        there.map(|it| it.calls).sum::<f64>()
    };
    if calls(false) > calls(true) {
        terminal::tell(&format!("warning: most statements ran in other databases: {ADVICE}"));
    }
    Ok(work)
}
