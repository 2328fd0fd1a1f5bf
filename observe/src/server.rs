//! From a server's statistics to the draft of a workload, and to what that server was seen to do.

mod abridging;
mod asked;
mod catalogue;
mod counters;
pub mod draft;
mod evictions;
mod evidence;
mod hidden;
mod load;
mod mix;
mod samples;
mod scripted;
mod skews;
mod statements;
mod steps;
mod times;
mod totals;
mod workload_file;

use pgcurve_experiment::input::{InputError, Source};
use pgcurve_experiment::scenario::Scripts;

pub use evictions::is_nearly_full;
pub use evidence::Evidence;
pub use load::{Choice, Load};

pub use totals::Total;

use crate::sql::schema::Dump;
use crate::sql::script::Script;
use draft::{Draft, Open};

pub struct Imported {
    pub draft: Draft,
    pub load: Load,
    /// As pgbench reports it.
    pub release: Option<String>,
    /// Sentences on what was guessed or left out.
    pub remarks: Vec<String>,
    /// What the workload lacks, each with its share of the statements' time.
    pub gaps: Vec<(String, f64)>,
    /// Nothing tells the time of the statements that were evicted, or of those of a script.
    pub has_unknown_gap: bool,
    pub totals: Vec<Total>,
    /// The buffers that the statements have visited, or else 0.
    pub buffers: f64,
}

/// `interval_s` is the time between the snapshots, if the user gives it.
pub fn import(mut evidence: Evidence, interval_s: Option<f64>) -> Result<Imported, InputError> {
    // Beside statistics, a script counts only if it has run.
    let mut unproven = evidence.scripts.iter().filter(|_| evidence.snapshots.is_empty());
    if let Some(fault) = unproven.find_map(|script| script.fault.clone()) {
        return Err(fault);
    }
    let mut remarks = evidence.remarks.clone();
    // Scripts alone are run as pgbench runs them, at its own scale if no other is known.
    let scale = evidence.known_scale().or(evidence.snapshots.is_empty().then(|| evidence.scale()));
    scale.into_iter().for_each(|scale| evidence.catalogue.add_those_of_pgbench(scale));
    let period = counters::Period::of(&evidence, interval_s, &mut remarks)?;
    let samples = evidence.samples.as_ref();
    let mut jobs = times::jobs(period.top_level(), samples);
    hidden::complete(&mut jobs, &period, &evidence.catalogue, &mut remarks);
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
    if period.evictions.is_some() {
        remarks.push("pg_stat_statements is too small for this load. Raise pg_stat_statements.max, so that every statement is known.".to_owned());
    }
    let mut load = Load::new(&evidence, &period, &transactions, &mut remarks);
    let gaps = times::gaps(&period, &transactions, lost);
    let has_unknown_gap = period.evictions.is_some() && lost.is_none()
        || evidence.snapshots.is_empty() && !gaps.is_empty();
    let overhead =
        times::Overhead::new(&evidence, &period, &mut transactions, &mut load, &mut remarks);
    // What is known of sessions and of time outside the executor is of the one database.
    let count_of = |mix: &[mix::Transaction]| mix.iter().map(|it| it.count).sum::<f64>();
    let own = count_of(&transactions);
    transactions.extend(times::of_other_databases(&period));
    let mut totals = totals::of(&period, &evidence.catalogue, &transactions);
    let transactions = abridging::abridged(transactions, &evidence.catalogue);
    load.scale_rate(count_of(&transactions) / own);
    let draft = steps::draft(transactions, &evidence.catalogue, &overhead, &mut remarks);
    totals.extend(totals::of_wal(&period, &draft));
    let buffers = totals::reported(&period, |it| it.blocks);
    let release = evidence.runs.iter().find_map(|run| run.conditions.release.clone());
    Ok(Imported { draft, release, load, remarks, gaps, has_unknown_gap, totals, buffers })
}

/// The text of a workload that does what pgbench scripts do, and what it lacks of them.
pub fn workload_of(given: &Scripts) -> Result<(String, Vec<String>), InputError> {
    let mut evidence = Evidence {
        given_scale: Some(given.scale),
        weights: Some(given.scripts.iter().map(|it| f64::from(it.weight)).collect()),
        ..Evidence::default()
    };
    for script in given.scripts {
        let mut read = Script::read(&Source::built_in(&script.name, &script.text))?;
        read.title = script.name.clone();
        evidence.scripts.push(read);
    }
    if let Some(init) = given.init {
        evidence.catalogue.add_dump(Dump::read(&Source::built_in(&init.name, &init.text))?);
    }
    let uses_scale = evidence.scripts.iter().any(|it| it.uses_scale);
    let Imported { mut draft, remarks, gaps, .. } = import(evidence, None)?;
    draft.grow_with(given.scale, |table| uses_scale || table.starts_with("pgbench_"));
    let gaps = gaps.into_iter().map(|gap| format!("{}.", gap.0));
    Ok((draft.text(&Open::at_start(1.0)), remarks.into_iter().chain(gaps).collect()))
}
