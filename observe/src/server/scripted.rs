//! Transactions from pgbench scripts, each counted as one, with the times of their entries.

use std::collections::{BTreeMap, BTreeSet};

use pgcurve_experiment::base::linear::{dot, least_squares, unit};
use pgcurve_experiment::base::numbers::listed;

use super::mix::{Sent, Transaction};
use super::times::Job;
use super::{Evidence, hidden};
use crate::sql::script::{Path, Script, Sending};
use crate::sql::{Kind, Meaning, shape};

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
    let paths = paths_of(&scripts, evidence.scale(), &known, remarks);
    let shapes = Vec::from_iter(scripts.iter().zip(&paths).map(|it| sendings_of(it.0, it.1)));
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

/// By the shape of a statement, how often a run of a script sends it.
type Sendings = BTreeMap<String, f64>;

fn sendings_of(script: &Script, paths: &[Path]) -> Sendings {
    let mut times = Sendings::new();
    for path in paths {
        for sending in &path.sendings {
            *times.entry(shape(&script.commands[sending.command].sql)).or_default() += path.share;
        }
    }
    times
}

/// Where a branch hangs on what the server returns, the calls tell how often it was taken.
fn paths_of(
    scripts: &[&Script],
    scale: u64,
    known: &BTreeMap<String, Job>,
    remarks: &mut Vec<String>,
) -> Vec<Vec<Path>> {
    let (mut paths, mut are_guessed): (Vec<Vec<Path>>, Vec<bool>) =
        scripts.iter().map(|it| it.paths(scale, true)).unzip();
    for (place, script) in scripts.iter().enumerate() {
        if are_guessed[place] && !known.is_empty() {
            let otherwise = script.paths(scale, false).0;
            let all = scripts.iter().zip(&paths).chain([(script, &otherwise)]);
            let shapes = Vec::from_iter(all.map(|it| sendings_of(it.0, it.1)));
            if let Some(share) = share_taken(&shapes, place, known) {
                paths[place] = mixed([&paths[place], &otherwise], share);
                are_guessed[place] = false;
            }
        }
        remarks.extend(remarks_on(script, &paths[place], are_guessed[place]));
    }
    paths
}

/// The last of `shapes` is the script at `place` again, with its guessed branches passed by.
fn share_taken(shapes: &[Sendings], place: usize, known: &BTreeMap<String, Job>) -> Option<f64> {
    let (mut rows, mut calls) = calls_of(shapes, known);
    let both = [place, shapes.len() - 1];
    // A branch that was never taken has left no entry.
    for [own, other] in [both, [both[1], both[0]]] {
        let has_not_run =
            |shape: &String| !known.contains_key(shape) && !shapes[other].contains_key(shape);
        if shapes[own].keys().any(has_not_run) {
            rows.push(unit(shapes.len(), own, 1.0));
            calls.push(0.0);
        }
    }
    let counts = least_squares(&rows, &calls)?;
    let [taken, passed] = both.map(|at| counts[at].round().max(0.0));
    (taken + passed > 0.0).then(|| taken / (taken + passed))
}

/// The first paths get this share of the runs, and the others the rest.
fn mixed(both: [&[Path]; 2], share: f64) -> Vec<Path> {
    let mut all: Vec<Path> = Vec::new();
    let commands = |path: &Path| Vec::from_iter(path.sendings.iter().map(|it| it.command));
    for (paths, share) in both.into_iter().zip([share, 1.0 - share]).filter(|it| it.1 > 0.0) {
        for path in paths {
            match all.iter_mut().find(|it| commands(it) == commands(path)) {
                Some(same) => same.share += share * path.share,
                None => all.push(Path { share: share * path.share, ..path.clone() }),
            }
        }
    }
    all
}

fn remarks_on(script: &Script, paths: &[Path], is_guessed: bool) -> Vec<String> {
    let Script { name, unfollowed, unset, .. } = script;
    let unset = Vec::from_iter(unset.iter().map(String::as_str));
    let chores = script.commands.iter().filter(|it| Meaning::of(&it.sql).kind == Kind::Maintenance);
    let chores = Vec::from_iter(BTreeSet::from_iter(chores.map(|it| it.sql.as_str())));
    let remarks = [
        (!chores.is_empty()).then(|| format!("the work of {} is left out. Tables are made with --init.", listed(&chores))),
        (!unfollowed.is_empty()).then(|| format!("{} is not followed.", listed(unfollowed))),
        (!unset.is_empty()).then(|| format!("nothing sets {}. Check the spelling: pgbench would need it as -D.", listed(&unset))),
        is_guessed.then(|| "a value comes from \\gset, or from a variable that the script does not set. An \\if or \\elif that tests it is always taken. If that branch is rare, write its chance with random().".to_owned()),
        (paths.iter().map(|it| it.share).sum::<f64>() < 0.999)
            .then(|| "the runs that send nothing are left out, with their pauses.".to_owned()),
    ];
    remarks.into_iter().flatten().map(|remark| format!("In {name}, {remark}")).collect()
}

/// For each statement that a script sends: how often each sends it, and its calls.
fn calls_of(shapes: &[Sendings], known: &BTreeMap<String, Job>) -> (Vec<Vec<f64>>, Vec<f64>) {
    let sent = BTreeSet::from_iter(shapes.iter().flat_map(Sendings::keys));
    let row = |wanted: &String| {
        let times = shapes.iter().map(|own| own.get(wanted).copied().unwrap_or(0.0));
        Some((times.collect(), known.get(wanted)?.calls()))
    };
    sent.into_iter().filter_map(row).unzip()
}

/// From the calls, where those tell the scripts apart. Else from the weights in a report.
fn counts_of(
    scripts: &[&Script],
    shapes: &[Sendings],
    known: &BTreeMap<String, Job>,
    evidence: &Evidence,
    remarks: &mut Vec<String>,
) -> Vec<f64> {
    let (rows, calls) = calls_of(shapes, known);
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
    let sent: f64 = rows.iter().map(|row| dot(row, &weights)).sum();
    let scale = if sent > 0.0 { calls.iter().sum::<f64>() / sent } else { 1.0 };
    weights.into_iter().map(|weight| weight * scale).collect()
}
