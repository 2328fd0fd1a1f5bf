//! From a server's statistics to the draft of a workload, and to what that server was seen to do.

mod asked;
mod catalogue;
mod counters;
pub mod draft;
mod evictions;
mod evidence;
mod load;
mod mix;
mod samples;
mod scripted;
mod statements;
mod steps;
mod times;
mod workload_file;

use pgcurve_experiment::input::InputError;

pub use evictions::is_nearly_full;
pub use evidence::Evidence;
pub use load::{Choice, Load};

use draft::Draft;

pub struct Imported {
    pub draft: Draft,
    pub load: Load,
    /// As pgbench reports it.
    pub release: Option<String>,
    /// Sentences on what was guessed or left out.
    pub remarks: Vec<String>,
    /// What the workload lacks, each with its share of the statements' time.
    pub gaps: Vec<(String, f64)>,
    /// Statements were evicted, and nothing tells how many calls went with them.
    pub has_unknown_gap: bool,
}

/// `interval_s` is the time between the snapshots, if the user gives it.
pub fn import(evidence: Evidence, interval_s: Option<f64>) -> Result<Imported, InputError> {
    let mut remarks = evidence.remarks.clone();
    let period = counters::Period::of(&evidence, interval_s, &mut remarks)?;
    let samples = evidence.samples.as_ref();
    let mut jobs = times::jobs(&period, samples);
    let mut transactions = scripted::transactions(&evidence, &mut jobs, &mut remarks);
    // Commits tell nothing of the blocks if some of the calls are missing.
    let commits = period.commits.filter(|_| transactions.is_empty() && period.evictions.is_none());
    // A prepared BEGIN is counted once for each session, and so says nothing of the blocks.
    let sessions = evidence.connections.as_ref().and_then(|it| it.get("connections"));
    let begins = Some(period.begins()).filter(|&begins| Some(begins) > sessions).unwrap_or(0.0);
    transactions.extend(mix::transactions(jobs, commits, period.rollbacks, begins, &mut remarks));
    if transactions.is_empty() {
        return Err(InputError::new("no statement ran in the time that the statistics cover")
            .help("capture while the application is at work, and name its database"));
    }
    let lost = period.evictions.and_then(|it| it.restore(&period, &mut transactions));
    let has_unknown_gap = period.evictions.is_some() && lost.is_none();
    if period.evictions.is_some() {
        remarks.push("pg_stat_statements is too small for this load. Raise pg_stat_statements.max, so that every statement is known.".to_owned());
    }
    let mut load = Load::new(&evidence, &period, &transactions, &mut remarks);
    let gaps = times::gaps(&period, &transactions, lost);
    let overhead =
        times::Overhead::new(&evidence, &period, &mut transactions, &mut load, &mut remarks);
    let draft =
        steps::draft(mix::abridged(transactions), &evidence.catalogue, &overhead, &mut remarks);
    let release = evidence.runs.iter().find_map(|run| run.conditions.release.clone());
    Ok(Imported { draft, release, load, remarks, gaps, has_unknown_gap })
}
