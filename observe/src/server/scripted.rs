//! Transactions from pgbench scripts, each counted as one, with the times of their entries.

use std::collections::BTreeMap;

use pgcurve_experiment::base::linear::least_squares;

use super::Evidence;
use super::mix::{Sent, Transaction};
use super::times::Job;
use crate::sql::script::{Command, Script};
use crate::sql::{Meaning, shape};

/// Takes the scripts' statements out of `jobs`.
pub(super) fn transactions(
    evidence: &Evidence,
    jobs: &mut Vec<Job>,
    remarks: &mut Vec<String>,
) -> Vec<Transaction> {
    let has_statistics = !evidence.snapshots.is_empty();
    let known: BTreeMap<String, Job> =
        jobs.iter().map(|job| (shape(&job.sql), job.clone())).collect();
    let has_run = |script: &&Script| {
        !has_statistics || script.commands.iter().any(|it| known.contains_key(&shape(&it.sql)))
    };
    let (scripts, idle): (Vec<&Script>, Vec<&Script>) = evidence.scripts.iter().partition(has_run);
    remarks.extend(idle.iter().map(|it| {
        format!("{} is left out: none of its statements is in the statistics.", it.name)
    }));
    let shapes: Vec<Vec<String>> =
        scripts.iter().map(|it| it.commands.iter().map(|it| shape(&it.sql)).collect()).collect();
    jobs.retain(|job| !shapes.concat().contains(&shape(&job.sql)));
    let counts = counts_of(&scripts, &shapes, &known, evidence, remarks);
    let transaction = |(script, count): (&&Script, f64)| {
        if !script.unfollowed.is_empty() {
            remarks.push(format!(
                "In {}, {} is not followed: every statement runs once, by itself.",
                script.name,
                script.unfollowed.join(" and ")
            ));
        }
        let sent = |command: &Command| {
            let unknown = || Job {
                sql: command.sql.clone(),
                meaning: Meaning::of(&command.sql),
                ..Job::default()
            };
            let job = known.get(&shape(&command.sql)).cloned().unwrap_or_else(unknown);
            Sent {
                job,
                times: 1.0,
                block: command.block,
                pause_ms: command.pause_ms,
                keys: command.keys,
            }
        };
        Transaction {
            name: Some(script.title().to_owned()),
            count,
            statements: script.commands.iter().map(sent).collect(),
        }
    };
    scripts.iter().zip(counts).filter(|it| it.1 > 0.0).map(transaction).collect()
}

/// From the calls, where those tell the scripts apart. Else from the weights in a report.
fn counts_of(
    scripts: &[&Script],
    shapes: &[Vec<String>],
    known: &BTreeMap<String, Job>,
    evidence: &Evidence,
    remarks: &mut Vec<String>,
) -> Vec<f64> {
    let row = |wanted: &String| {
        shapes.iter().map(|own| own.iter().filter(|it| *it == wanted).count() as f64).collect()
    };
    let (rows, calls): (Vec<Vec<f64>>, Vec<f64>) = known
        .iter()
        .map(|(shape, job)| (row(shape), job.calls()))
        .filter(|it: &(Vec<f64>, f64)| it.0.iter().any(|&n| n > 0.0))
        .unzip();
    if let Some(counts) = least_squares(&rows, &calls).filter(|_| !scripts.is_empty()) {
        return counts.into_iter().map(f64::round).collect();
    }
    let weight = |script: &&Script| {
        let reported = evidence.runs.iter().flat_map(|run| &run.scripts);
        reported.into_iter().find(|it| it.file.ends_with(&script.name)).map(|it| it.weight)
    };
    let weights: Option<Vec<f64>> = scripts.iter().map(weight).collect();
    if weights.is_none() && scripts.len() > 1 {
        remarks.push(
            "The scripts have equal weights. Give pgbench's report too, or edit the workload."
                .to_owned(),
        );
    }
    let weights = weights.unwrap_or(vec![1.0; scripts.len()]);
    let sent: f64 =
        rows.iter().map(|row| pgcurve_experiment::base::linear::dot(row, &weights)).sum();
    let scale = if sent > 0.0 { calls.iter().sum::<f64>() / sent } else { 1.0 };
    weights.into_iter().map(|weight| weight * scale).collect()
}
