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

pub const OVER_TIME: &str = "over_time.svg";

/// `command` is what gives the same results again.
pub fn write_results(results: &Results, command: &str, folder: &Path) -> io::Result<()> {
    let chart = plot::Chart::new(results);
    let over_time =
        results.scenario.is_over_time().then(|| plot::over_time(results)).transpose()?;
    let mut files = vec![
        ("results.csv", tables::results_csv(results)?),
        ("locks.csv", tables::locks_csv(results)?),
        ("transactions.csv", tables::transactions_csv(results)?),
        ("comparison.csv", tables::comparison_csv(results)?),
        ("time.csv", tables::time_csv(results)?),
        ("waits.csv", tables::waits_csv(results)?),
        ("counts.csv", tables::counts_csv(results)?),
        ("lines.csv", tables::lines_csv(results)?),
        ("mail.txt", mail::mail(results, command).into_bytes()),
        ("report.html", report::report(results, &chart, over_time.as_deref(), command)?),
        ("results.json", serde_json::to_vec_pretty(results)?),
        ("scaling.svg", chart.svg()?),
        ("scaling.png", chart.png()?),
    ];
    files.extend(over_time.map(|panels| (OVER_TIME, plot::stacked(&panels).into_bytes())));
    write_all(&files, folder)?;
    // An earlier command's file would pass for one of these results.
    for stale in ["trace.json", OVER_TIME]
        .into_iter()
        .filter(|name| files.iter().all(|file| file.0 != *name))
    {
        match std::fs::remove_file(folder.join(stale)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
