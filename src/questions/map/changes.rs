//! What a patch has changed most in a cell, to explain its gain.

use std::collections::BTreeMap;

use pgcurve_experiment::results::RUN_QUEUE;
use pgcurve_models::{CLIENT_READ, Measurement};

/// In 1,000 transactions. A smaller change explains nothing.
const SLEEPS_MIN: f64 = 10.0;
/// The same for the time of an activity, as a share of it.
const TIME_MIN: f64 = 0.02;

pub(super) fn sleeps_that_changed(builds: [&[Measurement]; 2]) -> Option<(String, [f64; 2])> {
    let in_a_thousand = |run: &Measurement| {
        run.locks.iter().map(|(lock, it)| (lock.clone(), 1e3 * it.blk as f64)).collect()
    };
    most_changed(builds, in_a_thousand)
        .filter(|(_, [base, patch])| (patch - base).abs() >= SLEEPS_MIN)
}

/// The waits for a CPU and for the client only follow from the others.
pub(super) fn time_that_changed(builds: [&[Measurement]; 2]) -> Option<(String, [f64; 2])> {
    most_changed(builds, |run| {
        let own =
            run.backend_seconds.iter().filter(|it| ![CLIENT_READ, RUN_QUEUE].contains(&&*it.0));
        own.map(|(activity, seconds)| (activity.clone(), 1e6 * seconds)).collect()
    })
    .filter(|(_, [base, patch])| (patch - base).abs() >= TIME_MIN * base)
}

/// Of a run's named amounts, that which differs most for each transaction.
fn most_changed(
    builds: [&[Measurement]; 2],
    amounts: impl Fn(&Measurement) -> Vec<(String, f64)>,
) -> Option<(String, [f64; 2])> {
    let mut both: BTreeMap<String, [f64; 2]> = BTreeMap::new();
    for (build, runs) in builds.into_iter().enumerate() {
        let transactions: u64 = runs.iter().map(|run| run.responses.count).sum();
        for (name, amount) in runs.iter().flat_map(&amounts) {
            both.entry(name).or_default()[build] += amount / transactions.max(1) as f64;
        }
    }
    let change = |(_, [base, patch]): &(String, [f64; 2])| (patch - base).abs();
    both.into_iter().max_by(|a, b| change(a).total_cmp(&change(b)))
}
