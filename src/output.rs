//! The files and the text that results become. It reads records, and runs nothing.

mod answer;
mod capacity;
mod mail;
mod map;
pub mod plot;
mod report;
mod summary;
pub mod tables;
mod trace;
pub mod wording;

use std::io;
use std::path::Path;

pub use capacity::reality;
pub use map::{map_text, write_map};
pub use summary::{explanations, printable, summary, throughput_table};

pub use trace::trace;

use crate::base::files::replace_all;
use crate::results::Results;
use plot::Picture;

pub const OVER_TIME: &str = "over_time.svg";
const OF_A_SWEEP: [&str; 3] = ["scaling.svg", "scaling.png", "mail.txt"];
const LATENCY: [&str; 2] = ["latency.svg", "latency.png"];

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
        ("report.html", report::report(results, &chart, over_time.as_deref(), command)?),
        ("results.json", serde_json::to_vec_pretty(results)?),
    ];
    match &results.capacities {
        Some(found) => {
            files.extend(capacity::FILES.into_iter().zip(capacity::files(results, found)?));
            files.extend(LATENCY.into_iter().zip([chart.svg()?, chart.png()?]));
        }
        None => files.extend(OF_A_SWEEP.into_iter().zip([
            chart.svg()?,
            chart.png()?,
            mail::mail(results, command).into_bytes(),
        ])),
    }
    files.extend(over_time.map(|panels| (OVER_TIME, plot::stacked(&panels).into_bytes())));
    let optional =
        [&["trace.json", OVER_TIME][..], &OF_A_SWEEP, &LATENCY, &capacity::FILES].concat();
    replace_all(&files, &optional, folder)
}
