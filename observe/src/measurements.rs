//! The user's own measurements: a table, or what pgbench printed.

mod pgbench;
pub mod scripts;
mod sheet;

use pgcurve_experiment::input::{InputError, Source};

pub use pgbench::{is_pgbench_report, read_runs_at_any_pace};

/// One run on a real server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub conditions: Conditions,
    pub clients: u32,
    pub idle_clients: u32,
    pub threads: Option<u32>,
    pub tps: f64,
    pub tps_low: Option<f64>,
    pub tps_high: Option<f64>,
    /// What the wording of a report with no version says of its release, such as "13 or older".
    pub era: Option<&'static str>,
    /// The transactions that failed or were retried.
    pub failures: f64,
    /// Another computer than its own, where the log has pgbench's command line.
    pub host: Option<String>,
    /// These three come from pgbench's report.
    pub transactions: Option<f64>,
    pub scripts: Vec<scripts::Reported>,
    pub size: Option<scripts::Size>,
    /// It only tests the prediction, and no cost is fitted to it.
    pub is_held_out: bool,
}

/// What a file says of how a run was made. Runs with the same conditions form one curve.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    pub variant: Option<String>,
    pub release: Option<String>,
    /// The name of a built-in workload.
    pub workload: Option<&'static str>,
    /// A script that is not built into pgbench.
    pub script: Option<String>,
    pub protocol: Option<String>,
    pub scale: Option<u64>,
    pub partitions: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Measurements {
    pub samples: Vec<Sample>,
    /// The runs and columns that were left out, with the place and the reason.
    pub skipped: Vec<String>,
    /// What was read, but maybe not as it was meant.
    pub doubts: Vec<String>,
}

pub fn read(source: &Source) -> Result<Measurements, InputError> {
    match sheet::read(source)? {
        Some(found) => Ok(found),
        None if is_pgbench_report(source) => pgbench::read(source),
        None => {
            sheet::refuse_faulty_header(source)?;
            Err(InputError::new("this is neither pgbench's output nor a table of measurements")
                .within(&source.name)
                .help("a table needs a header with the columns `clients` and `tps`"))
        }
    }
}

impl Measurements {
    fn skip(&mut self, source: &Source, line: usize, reason: &str) {
        self.skipped.push(format!("{}:{line}: {reason}", source.name));
    }
}

fn workload_named(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    let words = [
        ("select", "select-only"),
        ("simple update", "simple-update"),
        ("simple-update", "simple-update"),
        ("update only", "simple-update"),
        ("tpc-b", "tpcb-like"),
        ("tpcb", "tpcb-like"),
    ];
    words.into_iter().find(|(word, _)| name.starts_with(word)).map(|(_, workload)| workload)
}

fn count(name: &str, number: f64, least: u32, most: u32) -> Result<u32, InputError> {
    let fits = number.fract() == 0.0 && (f64::from(least)..=f64::from(most)).contains(&number);
    fits.then_some(number as u32).ok_or_else(|| {
        InputError::new(format!(
            "`{name}` must be a whole number from {least} to {most}, not {number}"
        ))
    })
}

fn rate(name: &str, number: f64) -> Result<f64, InputError> {
    let error =
        || InputError::new(format!("`{name}` must be above 0 and below 1e12, not {number}"));
    (1e-6..1e12).contains(&number).then_some(number).ok_or_else(error)
}
