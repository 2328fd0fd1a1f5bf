//! Watching a running server, and saving what `import` needs as plain files.

mod conninfo;
mod password;
mod queries;
mod sampling;
mod session;
mod tls;

use std::time::Duration;

pub use conninfo::Conninfo;
use sampling::Sampler;
use session::{Session, Sheet};

use crate::base::terminal;
use crate::input::InputError;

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

/// The counters at one instant, by the name of their file.
struct Snapshot(Vec<(&'static str, Sheet)>);

impl Snapshot {
    fn take(session: &mut Session) -> Result<Snapshot, CaptureError> {
        let mut sheets = Vec::new();
        for query in queries::COUNTERS
            .iter()
            .filter(|it| it.releases.contains(&session.release))
            .collect::<Vec<_>>()
        {
            match session.read(query.sql) {
                Ok(sheet) => sheets.push((query.file, sheet)),
                // Some managed services lack a view, or keep it to themselves.
                Err(error) if query.is_optional && session.is_alive() => {
                    terminal::tell(&format!("warning: going on without {}: {error}", query.file));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Snapshot(sheets))
    }

    fn sheet(&self, file: &str) -> Option<&Sheet> {
        self.0.iter().find(|it| it.0 == file).map(|it| &it.1)
    }

    /// The view whose counters started again since `earlier`, if any did.
    fn reset_since(&self, earlier: &Snapshot) -> Option<&'static str> {
        let was_reset = |(file, now): &&(&'static str, Sheet)| {
            earlier.sheet(file).is_some_and(|then| {
                now.cells("stats_reset").next() != then.cells("stats_reset").next()
                    || ["calls", "xact_commit"]
                        .iter()
                        .any(|column| now.sum(column) < then.sum(column))
            })
        };
        self.0.iter().find(was_reset).map(|it| it.0.trim_end_matches("_info"))
    }
}

pub fn capture(conninfo: &Conninfo, length: Duration) -> Result<Capture, CaptureError> {
    let mut session = Session::open(conninfo)?;
    let mut files = Vec::new();
    for query in &queries::FACTS {
        files.push((format!("{}.csv", query.file), session.read(query.sql)?));
    }
    let before = Snapshot::take(&mut session)?;
    let sampler = Sampler::watch(&mut session, length)?;
    let mut after = Snapshot::take(&mut session)?;
    if let Some(view) = after.reset_since(&before) {
        return Err(CaptureError::Server(format!(
            "the statistics in {view} were reset during the capture, so nothing was written. Capture again"
        )));
    }
    after
        .0
        .iter_mut()
        .filter(|it| it.0 == queries::STATEMENTS)
        .for_each(|it| sampler.add_calls_to(&mut it.1));
    let [first, last] =
        [&before, &after].map(|it| it.sheet(queries::STATEMENTS).expect("it is not optional"));
    let summary = format!(
        "PostgreSQL {}: {} calls of {} statements in {:.0} s, and {} samples of the sessions.",
        session.release,
        last.sum("calls") - first.sum("calls"),
        last.rows.len(),
        sampler.seconds,
        sampler.polls
    );
    let own_calls = |sheet: &Sheet| {
        let own = sheet.cells("is_captured").zip(sheet.cells("calls")).filter(|it| it.0 == "t");
        own.filter_map(|it| it.1.parse::<f64>().ok()).sum::<f64>()
    };
    if 2.0 * (own_calls(last) - own_calls(first)) <= last.sum("calls") - first.sum("calls") {
        terminal::tell(
            "warning: few or no statements ran in this database. Connect to the application's own, while it is at work",
        );
    }
    files.push(("wait_samples.csv".to_owned(), sampler.sheet(last)));
    files.push(("connections.csv".to_owned(), sampler.connections(&mut session)?));
    for (snapshot, number) in [(before, 1), (after, 2)] {
        let kept = snapshot.0.into_iter().filter(|it| it.0 != queries::STATEMENTS_INFO);
        files.extend(kept.map(|(file, sheet)| (format!("{file}_{number}.csv"), sheet)));
    }
    let files = files.into_iter().map(|(name, sheet)| (name, sheet.csv()));
    Ok(Capture { files: files.collect(), summary })
}
