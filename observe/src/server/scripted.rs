//! Transactions from pgbench scripts, each counted as one, with the times of their entries.

use std::collections::BTreeMap;

use pgcurve_experiment::base::linear::least_squares;

use super::mix::{Sent, Transaction};
use super::times::Job;
use super::{Evidence, hidden};
use crate::sql::script::{Path, Script, Sending};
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
    let paths = Vec::from_iter(scripts.iter().map(|it| paths_of(it, evidence.scale(), remarks)));
    let sendings = |(script, paths): (&&Script, &Vec<Path>)| {
        let mut times: BTreeMap<String, f64> = BTreeMap::new();
        for (path, sending) in
            paths.iter().flat_map(|path| path.sendings.iter().map(move |it| (path, it)))
        {
            *times.entry(shape(&script.commands[sending.command].sql)).or_default() += path.share;
        }
        times
    };
    let shapes = Vec::from_iter(scripts.iter().zip(&paths).map(sendings));
    jobs.retain(|job| shapes.iter().all(|own| !own.contains_key(&shape(&job.sql))));
    let counts = counts_of(&scripts, &shapes, &known, evidence, remarks);
    let mut transactions = Vec::new();
    for ((script, paths), count) in scripts.iter().zip(&paths).zip(counts).filter(|it| it.1 > 0.0) {
        let sent = |sending: &Sending| {
            let sql = &script.commands[sending.command].sql;
            let job = known.get(&shape(sql)).cloned().unwrap_or_else(|| {
                let mut meaning = Meaning::of(sql);
                hidden::expand(&mut meaning, &evidence.catalogue, true);
                Job { sql: sql.clone(), meaning, ..Job::default() }
            });
            let &Sending { block, pipeline, pause_ms, keys, .. } = sending;
            Sent { job, times: 1.0, block, pause_ms, keys, pipeline }
        };
        // A branch is called after its first statement that not every branch sends.
        let name = |path: &Path| {
            let has = |path: &Path, own: &Sending| {
                path.sendings.iter().any(|it| it.command == own.command)
            };
            match path.sendings.iter().find(|own| !paths.iter().all(|it| has(it, own))) {
                Some(own) => {
                    let alone = Transaction::of(vec![sent(own).job], None);
                    format!("{}: {}", script.title, alone.name_or_first_words())
                }
                None => script.title.clone(),
            }
        };
        transactions.extend(paths.iter().map(|path| Transaction {
            name: Some(name(path)),
            count: count * path.share,
            statements: path.sendings.iter().map(sent).collect(),
        }));
    }
    transactions
}

fn paths_of(script: &Script, scale: u64, remarks: &mut Vec<String>) -> Vec<Path> {
    let (name, (paths, has_guessed)) = (&script.name, script.paths(scale));
    if !script.unfollowed.is_empty() {
        remarks.push(format!("In {name}, {} is not followed.", script.unfollowed.join(" and ")));
    }
    if has_guessed {
        remarks.push(format!(
            "In {name}, a value comes from \\gset, or from a variable that the script does not set. An \\if or \\elif that tests it is always taken. If that branch is rare, write its chance with random()."
        ));
    }
    if paths.iter().map(|it| it.share).sum::<f64>() < 0.999 {
        remarks.push(format!(
            "In {name}, the runs that send nothing are left out, with their pauses."
        ));
    }
    paths
}

/// From the calls, where those tell the scripts apart. Else from the weights in a report.
fn counts_of(
    scripts: &[&Script],
    shapes: &[BTreeMap<String, f64>],
    known: &BTreeMap<String, Job>,
    evidence: &Evidence,
    remarks: &mut Vec<String>,
) -> Vec<f64> {
    let row = |wanted: &String| {
        shapes.iter().map(|own| own.get(wanted).copied().unwrap_or(0.0)).collect()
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
    let weights: Option<Vec<f64>> =
        evidence.weights.clone().or(scripts.iter().map(weight).collect());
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
