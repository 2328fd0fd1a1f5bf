//! The files and the text that results become. It reads records, and runs nothing.

mod answer;
mod capacity;
pub mod confirming;
mod decision;
mod functions;
mod mail;
mod map;
pub mod plot;
mod report;
mod summary;
pub mod tables;
mod trace;
pub mod wording;

use std::io;

use pgcurve_experiment::base::files::Folder;
use pgcurve_experiment::results::Results;

pub use capacity::reality;
pub use map::{MAP_FILES, map_text, write_map};
pub use summary::{explanations, printable, summary, throughput_table};

pub use trace::trace;

use plot::Picture;

pub const OVER_TIME: &str = "over_time.svg";
pub const TRACE: &str = "trace.json";
const TRACE_OPENING: &[u8] = br#"{"displayTimeUnit":"ns","traceEvents":[{"args":"#;
const RECORD: &str = "results.json";
/// What every result has.
pub const RESULT_FILES: [&str; 10] = [
    "results.csv",
    "locks.csv",
    "transactions.csv",
    "comparison.csv",
    "time.csv",
    "waits.csv",
    "counts.csv",
    "lines.csv",
    "report.html",
    RECORD,
];
const OF_A_SWEEP: [&str; 3] = ["scaling.svg", "scaling.png", "mail.txt"];
const LATENCY: [&str; 2] = ["latency.svg", "latency.png"];

/// `command` is what gives the same results again.
pub fn write_results(results: &Results, command: &str, folder: &Folder) -> io::Result<()> {
    write_results_with(results, command, None, folder)
}

/// The same, with one more file.
pub fn write_results_with(
    results: &Results,
    command: &str,
    extra: Option<(&str, Vec<u8>)>,
    folder: &Folder,
) -> io::Result<()> {
    let mut files = result_files(results, command)?;
    files.extend(extra);
    folder.replace(&files, &files_without_receipts(folder))?;
    // An earlier result's file would pass for a part of this one.
    let optional =
        [&[TRACE, OVER_TIME, functions::FILE][..], &OF_A_SWEEP, &LATENCY, &capacity::FILES]
            .concat();
    let mut stale = optional.into_iter().filter(|name| files.iter().all(|file| file.0 != *name));
    stale.try_for_each(|name| folder.remove(name))
}

/// The optional files of a result that lies in the folder without receipts, as those of the first
/// releases do. Their names are pgcurve's, but the user may have edited them.
fn files_without_receipts(folder: &Folder) -> Vec<&'static str> {
    let read = |name: &str| {
        let path = folder.path().join(name);
        (path.is_file() && folder.is_the_users(name)).then(|| std::fs::read(path).ok())?
    };
    let earlier = read(RECORD).and_then(|bytes| serde_json::from_slice::<Results>(&bytes).ok());
    let Some(earlier) = earlier else { return Vec::new() };
    let mut names = match earlier.capacities {
        Some(_) => [&capacity::FILES[..], &LATENCY].concat(),
        None => OF_A_SWEEP.to_vec(),
    };
    names.extend(earlier.scenario.is_over_time().then_some(OVER_TIME));
    names.extend(read(TRACE).filter(|bytes| bytes.starts_with(TRACE_OPENING)).map(|_| TRACE));
    names
}

fn result_files(results: &Results, command: &str) -> io::Result<Vec<(&'static str, Vec<u8>)>> {
    let chart = plot::Chart::new(results);
    let over_time =
        results.scenario.is_over_time().then(|| plot::over_time(results)).transpose()?;
    let contents: [Vec<u8>; RESULT_FILES.len()] = [
        tables::results_csv(results)?,
        tables::locks_csv(results)?,
        tables::transactions_csv(results)?,
        tables::comparison_csv(results)?,
        tables::time_csv(results)?,
        tables::waits_csv(results)?,
        tables::counts_csv(results)?,
        tables::lines_csv(results)?,
        report::report(results, &chart, over_time.as_deref(), command)?,
        serde_json::to_vec_pretty(results)?,
    ];
    let mut files: Vec<_> = RESULT_FILES.into_iter().zip(contents).collect();
    match &results.capacities {
        Some(found) => {
            files.extend(capacity::FILES.into_iter().zip(capacity::files(results, found)?));
            files.extend(LATENCY.into_iter().zip([chart.svg()?.into_bytes(), chart.png()?]));
        }
        None => files.extend(OF_A_SWEEP.into_iter().zip([
            chart.svg()?.into_bytes(),
            chart.png()?,
            mail::mail(results, command).into_bytes(),
        ])),
    }
    files.extend(functions::csv(results)?.map(|table| (functions::FILE, table)));
    files.extend(over_time.map(|panels| (OVER_TIME, plot::stacked(&panels).into_bytes())));
    Ok(files)
}
