//! The work that a statement's text does not show: that of views, functions and triggers, and the
//! rows that only the tables' counters tell of.

use std::collections::BTreeMap;

use super::catalogue::Catalogue;
use super::counters::Period;
use super::times::Job;
use crate::sql::{Kind, Meaning, Name, Use, Verb};

/// A view on a view, or a trigger that fires another. A circle must end.
const LEVELS_MAX: usize = 4;
const USES_MAX: usize = 200;
/// The tables' counters come in late, so they may be off by this share, and by some rows.
const COUNTERS_DOUBT: f64 = 0.15;
const ROWS_MIN: f64 = 20.0;
/// Two counts that belong together have a whole ratio, within this share.
const WHOLE_WITHIN: f64 = 0.02;

pub(super) const WRITES: [Verb; 3] = [Verb::Insert, Verb::Update, Verb::Delete];

/// Fills in the rows of each use, and adds the uses that are hidden.
pub(super) fn complete(
    jobs: &mut [Job],
    period: &Period,
    catalogue: &Catalogue,
    remarks: &mut Vec<String>,
) {
    jobs.iter_mut().for_each(count_rows);
    // The statements that were tracked inside others are the truth, and a dump is only a guide.
    let mut inner = period
        .entries
        .iter()
        .filter(|it| it.is_nested && it.meaning.kind == Kind::Query)
        .peekable();
    let follows_code = inner.peek().is_none();
    for entry in inner {
        let mut own = Job {
            sql: entry.sql.clone(),
            meaning: entry.meaning.clone(),
            counts: Some(entry.counts),
            ..Job::default()
        };
        count_rows(&mut own);
        give_to_callers(jobs, &own.meaning, own.calls());
    }
    jobs.iter_mut().for_each(|job| expand(&mut job.meaning, catalogue, follows_code));
    if period.times.is_some() || period.seconds.is_some() {
        follow_counters(jobs, catalogue, remarks);
    }
}

/// An entry's `rows` are those of its one write, and of the rows that it takes from a queue.
pub(super) fn count_rows(job: &mut Job) {
    let is_write = |it: &&Use| !matches!(it.verb, Verb::Read | Verb::Lock(_) | Verb::LockTable(_));
    let writes = job.meaning.uses.iter().filter(is_write).count();
    let is_plain = writes == 1 && !job.meaning.ends_in_select;
    let rows = job.per_call(|it| it.rows);
    for used in &mut job.meaning.uses {
        if is_write(&&*used) && is_plain || used.takes_first && writes <= 1 {
            used.rows = rows;
        }
    }
}

/// Puts a view's tables in its place, and if it `follows_code` adds what functions and triggers do.
pub(super) fn expand(meaning: &mut Meaning, catalogue: &Catalogue, follows_code: bool) {
    let (mut uses_done, mut calls_done) = (0, 0);
    for _ in 0..LEVELS_MAX {
        let (uses, calls) =
            (meaning.uses[uses_done..].to_vec(), meaning.calls[calls_done..].to_vec());
        (uses_done, calls_done) = (meaning.uses.len(), meaning.calls.len());
        let views = uses.iter().filter_map(|it| Some(catalogue.view(&it.name)?.as_read_by(it)));
        let views = Vec::from_iter(views);
        let mut inner = Vec::from_iter(views.iter().map(|view| (view, None)));
        for used in &uses {
            let triggers = catalogue.triggers_of(used).filter(|_| follows_code);
            inner.extend(
                triggers
                    .map(|(body, is_for_each_row)| (body, used.rows.filter(|_| is_for_each_row))),
            );
        }
        let bodies = calls.iter().filter(|_| follows_code).filter_map(|it| catalogue.routine(it));
        for (part, times) in inner.into_iter().chain(bodies.map(|body| (body, None))) {
            if meaning.uses.len() < USES_MAX {
                meaning.take_in(part, times);
            }
        }
    }
    meaning.uses.retain(|it| catalogue.view(&it.name).is_none());
}

/// Some work was done so many `times`. It goes to the statement whose calls divide those evenly,
/// or else in equal shares to all that could have done it. Returns whether any could.
fn give_to_callers(jobs: &mut [Job], work: &Meaning, times: f64) -> bool {
    let runs_code =
        |job: &Job| job.meaning.calls_own_code() || job.meaning.kind == Kind::Unreadable;
    let may_do_it = |job: &&mut Job| job.calls() > 0.0 && (runs_code(job) || job.meaning.writes());
    let mut callers = Vec::from_iter(jobs.iter_mut().filter(may_do_it));
    let is_whole = |job: &Job| {
        let ratio = times / job.calls();
        (ratio / ratio.round() - 1.0).abs() * ratio.round() < WHOLE_WITHIN
    };
    if callers.iter().any(|job| is_whole(job)) {
        callers.retain(|job| is_whole(job));
        callers
            .sort_by(|a, b| runs_code(b).cmp(&runs_code(a)).then(b.calls().total_cmp(&a.calls())));
        callers.truncate(1);
    } else if callers.iter().any(|job| runs_code(job)) {
        callers.retain(|job| runs_code(job));
    }
    // Each gets a copy of the work, so with a few the workload stays small.
    callers.sort_by(|a, b| b.calls().total_cmp(&a.calls()));
    callers.truncate(LEVELS_MAX);
    let calls: f64 = callers.iter().map(|job| job.calls()).sum();
    callers.iter_mut().for_each(|job| job.meaning.take_in(work, Some(times / calls)));
    !callers.is_empty()
}

/// The rows that the statements write, by table and in the order of [`WRITES`].
pub(super) fn rows_written<'a>(
    jobs: impl Iterator<Item = (&'a Job, f64)>,
    catalogue: &Catalogue,
) -> BTreeMap<String, [f64; 3]> {
    let mut rows: BTreeMap<String, [f64; 3]> = BTreeMap::new();
    for (job, calls) in jobs {
        for used in &job.meaning.uses {
            let verb = if used.verb == Verb::Upsert { &Verb::Insert } else { &used.verb };
            if let Some(place) = WRITES.iter().position(|it| it == verb) {
                rows.entry(catalogue.key_of(&used.name)).or_default()[place] +=
                    calls * used.rows.unwrap_or(1.0);
            }
        }
    }
    rows
}

/// Makes the statements write as many rows as the tables have counted.
fn follow_counters(jobs: &mut [Job], catalogue: &Catalogue, remarks: &mut Vec<String>) {
    let counted = catalogue.rows_written();
    for job in jobs.iter_mut() {
        split_upserts(&mut job.meaning, &counted, catalogue);
    }
    let known = rows_written(jobs.iter().map(|job| (job, job.calls())), catalogue);
    for (table, counts) in &counted {
        for (place, verb) in WRITES.into_iter().enumerate() {
            let own = known.get(table).map_or(0.0, |it| it[place]);
            let missing = counts[place] - own;
            if missing.abs() < (COUNTERS_DOUBT * own).max(ROWS_MIN) {
                continue;
            }
            let is_of_it = |it: &&mut Use| it.verb == verb && catalogue.key_of(&it.name) == *table;
            let mut uses: Vec<(f64, &mut Use)> = Vec::new();
            for job in jobs.iter_mut() {
                let calls = job.calls();
                uses.extend(job.meaning.uses.iter_mut().filter(is_of_it).map(|it| (calls, it)));
            }
            // What the statistics have counted for a statement stays, and what was guessed gives way.
            uses.retain(|(_, it)| it.is_hidden || it.rows.is_none());
            let guessed: f64 = uses.iter().map(|(calls, it)| calls * it.rows.unwrap_or(1.0)).sum();
            if guessed > 0.0 {
                let factor = (1.0 + missing / guessed).max(0.0);
                uses.into_iter()
                    .for_each(|(_, it)| it.rows = Some(it.rows.unwrap_or(1.0) * factor));
            } else if missing > 0.0 {
                let work = Meaning {
                    uses: vec![Use::new(Name::new("", table), verb)],
                    ..Meaning::default()
                };
                let fate = match give_to_callers(jobs, &work, missing) {
                    true => {
                        "They are shared among the statements that may cause them. A schema dump among the files would tell which"
                    }
                    false => "No statement that ran can have caused them, so they are left out",
                };
                let what = ["inserted", "updated", "deleted"][place];
                remarks.push(format!(
                    "{table} has {missing:.0} {what} rows that no statement's text shows. {fate}."
                ));
            }
        }
    }
}

/// An upsert inserts and updates in the shares that its table has counted.
fn split_upserts(
    meaning: &mut Meaning,
    counted: &BTreeMap<String, [f64; 3]>,
    catalogue: &Catalogue,
) {
    let split = |used: Use| match counted.get(&catalogue.key_of(&used.name)) {
        Some(&[inserts, updates, _]) if used.verb == Verb::Upsert && inserts + updates > 0.0 => {
            let part = |(verb, count): (Verb, f64)| {
                let rows = Some(used.rows.unwrap_or(1.0) * count / (inserts + updates));
                (count > 0.0).then(|| Use { verb, rows, is_hidden: true, ..used.clone() })
            };
            [(Verb::Insert, inserts), (Verb::Update, updates)]
                .into_iter()
                .filter_map(part)
                .collect()
        }
        _ => vec![used],
    };
    meaning.uses = std::mem::take(&mut meaning.uses).into_iter().flat_map(split).collect();
}
