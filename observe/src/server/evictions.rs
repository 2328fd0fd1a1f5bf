//! The calls that pg_stat_statements forgot, when it made room for new statements.

use pgcurve_experiment::input::conf::Conf;

use super::counters::Period;
use super::mix::{COMMITS_DOUBT, Sent, Transaction};
use super::statements::{Counts, Entry};
use super::times::Job;
use crate::sql::{Kind, Meaning};

const ENTRIES_MAX_BY_DEFAULT: f64 = 5000.0;
/// What `entry_dealloc` evicts in one round.
const EVICTED_SHARE: f64 = 0.05;
const EVICTED_MIN: f64 = 10.0;
/// About so many entries are the capture's own, and in no file.
const OWN_ENTRIES: f64 = 20.0;

#[derive(Clone, Copy)]
pub(super) struct Evictions {
    /// Only release 14 and later count them.
    entries: Option<f64>,
}

fn evicted_in_a_round(entries_max: f64) -> f64 {
    (EVICTED_SHARE * entries_max).max(EVICTED_MIN)
}

/// As it is ever after its first eviction.
pub fn is_nearly_full(entries: usize, entries_max: f64) -> bool {
    entries as f64 + OWN_ENTRIES + evicted_in_a_round(entries_max) >= entries_max
}

impl Evictions {
    /// If there were any, or may have been. `rounds` is what `dealloc` has gained.
    pub fn of(rounds: Option<f64>, entries: usize, conf: &Conf) -> Option<Evictions> {
        let given = conf.value("pg_stat_statements.max").and_then(|it| it.parse().ok());
        let entries_max = given.unwrap_or(ENTRIES_MAX_BY_DEFAULT);
        let happened = rounds.map_or(is_nearly_full(entries, entries_max), |rounds| rounds > 0.0);
        happened
            .then(|| Evictions { entries: rounds.map(|it| it * evicted_in_a_round(entries_max)) })
    }

    /// Adds the lost calls to the mix as plain load, and returns their counts if anything tells them.
    ///
    /// Each evicted entry had a call or more, and each commit that no entry explains had a statement.
    pub fn restore(self, period: &Period, mix: &mut Vec<Transaction>) -> Option<Counts> {
        let explained: f64 = mix.iter().map(|it| it.count * it.commits()).sum();
        let unexplained = period.commits.map(|commits| commits - explained);
        let calls = self.entries.into_iter().chain(unexplained).fold(0.0, f64::max);
        let counts = like_the_rare(period, calls).filter(|_| calls >= 1.0)?;
        let job = Job {
            meaning: Meaning { kind: Kind::Unreadable, ..Meaning::default() },
            counts: Some(counts),
            is_evicted: true,
            ..Job::default()
        };
        let sent = |times: f64, block: Option<u32>| Sent::new(job.clone(), times, block);
        let blocks: f64 = mix.iter().filter(|it| it.has_block()).map(|it| it.count).sum();
        let own = unexplained.filter(|&count| count > COMMITS_DOUBT * explained);
        if unexplained.is_some() && own.is_none() && blocks > 0.0 {
            for block in mix.iter_mut().filter(|it| it.has_block()) {
                let last = block.statements.last().and_then(|it| it.block);
                block.statements.push(sent(calls / blocks, last));
            }
        } else {
            let count = own.unwrap_or(calls);
            let statement = sent(calls / count, (calls > 1.5 * count).then_some(1));
            let name = Some("evicted statements".to_owned());
            mix.push(Transaction { name, count, statements: vec![statement] });
        }
        Some(counts)
    }
}

/// So many calls of statements like the rarer half, which are the next to go.
fn like_the_rare(period: &Period, calls: f64) -> Option<Counts> {
    let is_query = |it: &&Entry| matches!(it.meaning.kind, Kind::Query | Kind::Unreadable);
    let mut entries: Vec<&Entry> = period.top_level().filter(is_query).collect();
    entries.sort_by(|a, b| a.counts.calls.total_cmp(&b.counts.calls));
    let rarer = entries.iter().take(entries.len().div_ceil(2));
    let sum = rarer.map(|it| it.counts).reduce(|sum, counts| sum.plus(counts, 1.0))?;
    Some(sum.plus(sum, calls / sum.calls - 1.0))
}
