//! The settings that the application asks for in its SQL. The model has one value for all.

use std::collections::BTreeMap;

use super::counters::Period;
use super::mix::Transaction;
use super::{Choice, Evidence};
use crate::sql::{Asked, ISOLATION, SYNCHRONOUS_COMMIT};

/// Fewer than this share may ask for another value without a word.
const SHARE_MIN: f64 = 0.01;

/// Those that most sessions ask for, or most transactions, or most of those that write.
pub(super) fn choices(
    evidence: &Evidence,
    period: &Period,
    mix: &[Transaction],
    sessions: u32,
    remarks: &mut Vec<String>,
) -> Vec<Choice> {
    let writes = |it: &Transaction| it.statements.iter().any(|sent| sent.job.meaning.writes());
    // The level matters most to these, and a commit's wait only to these.
    let weighty = count_of(mix, |it| it.has_block() || writes(it));
    let by_sessions = period.asked_by_sessions.iter();
    let by_sessions = by_sessions.map(|(asked, calls)| (*asked, calls / f64::from(sessions)));
    let by_transactions = asked_by_transactions(evidence, period, mix).into_iter();
    let mut shares: Vec<(Asked, f64)> = by_sessions
        .chain(by_transactions.map(|(asked, count)| (asked, count / weighty.max(count))))
        .collect();
    // A transaction's own wish overrides its session's.
    shares.sort_by(|a, b| a.0.is_for_session.cmp(&b.0.is_for_session).then(b.1.total_cmp(&a.1)));
    let mut choices: Vec<Choice> = Vec::new();
    for (Asked { name, value, is_for_session }, share) in shares {
        let key = if name == ISOLATION { "isolation" } else { name };
        let who = if is_for_session { "sessions" } else { "transactions" };
        let chosen = choices.iter().find(|it| it.key == key).map(|it| it.value.as_str());
        let value = value.replace(' ', "-").replace("uncommitted", "committed");
        if chosen.is_none() && share > 0.5 {
            choices.push(Choice { key, value, origin: format!("most {who} ask for it") });
        } else if chosen != Some(&value) && share > SHARE_MIN {
            remarks.push(format!(
                "Some {who} ask for {key}={value}, but the model has one value for all. --set {key}={value} tries theirs."
            ));
        }
    }
    let commits = count_of(mix, writes);
    if commits == 0.0 || choices.iter().any(|it| it.key == SYNCHRONOUS_COMMIT) {
        return choices;
    }
    // A connection's own options show nowhere else. One flush serves each session once at most.
    if period.syncs.is_some_and(|syncs| commits > 2.0 * syncs * f64::from(sessions)) {
        let origin = "there were too few flushes for the commits to have waited".to_owned();
        choices.push(Choice { key: SYNCHRONOUS_COMMIT, value: "off".to_owned(), origin });
    }
    choices
}

fn count_of(mix: &[Transaction], is_wanted: impl Fn(&Transaction) -> bool) -> f64 {
    mix.iter().filter(|it| is_wanted(it)).map(|it| it.count).sum()
}

/// How many ask for each: by the statistics, or else by the scripts.
fn asked_by_transactions(
    evidence: &Evidence,
    period: &Period,
    mix: &[Transaction],
) -> BTreeMap<Asked, f64> {
    let mut counts: BTreeMap<Asked, f64> = BTreeMap::new();
    // Some releases count a prepared BEGIN or SET once for each session.
    let blocks = count_of(mix, Transaction::has_block);
    let runs_per_call =
        if period.begins() > 0.0 { (blocks / period.begins()).max(1.0) } else { 1.0 };
    for entry in period.top_level() {
        if let Some(asked) = entry.meaning.asks.filter(|it| !it.is_for_session) {
            *counts.entry(asked).or_default() += runs_per_call * entry.counts.calls;
        }
    }
    for script in evidence.scripts.iter().filter(|_| period.entries.is_empty()) {
        let runs = count_of(mix, |it| it.name.as_ref().is_some_and(|name| script.has_named(name)));
        for asked in &script.asks {
            *counts.entry(Asked { is_for_session: false, ..*asked }).or_default() += runs;
        }
    }
    counts
}
