//! The files and the text that results become. It reads records, and runs nothing.

mod mail;

pub mod plot;
mod report;
mod summary;
pub mod tables;

mod trace;
pub mod wording;

use std::io;
use std::path::Path;

pub use summary::{explanations, summary, throughput_table};

pub use trace::trace;

use crate::base::files::write_all;
use crate::results::Results;

/// `command` is what gives the same results again.
pub fn write_results(results: &Results, command: &str, folder: &Path) -> io::Result<()> {
    let chart = plot::Chart::new(results);
    let files = [
        ("results.csv", tables::results_csv(results)?),
        ("locks.csv", tables::locks_csv(results)?),
        ("transactions.csv", tables::transactions_csv(results)?),
        ("comparison.csv", tables::comparison_csv(results)?),
        ("time.csv", tables::time_csv(results)?),
        ("lines.csv", tables::lines_csv(results)?),
        ("mail.txt", mail::mail(results, command).into_bytes()),
        ("report.html", report::report(results, &chart, command)?),
        ("results.json", serde_json::to_vec_pretty(results)?),
        ("scaling.svg", chart.svg()?),
        ("scaling.png", chart.png()?),
    ];
    write_all(&files, folder)?;
    // An earlier timeline would pass for one of these results.
    match std::fs::remove_file(folder.join("trace.json")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
