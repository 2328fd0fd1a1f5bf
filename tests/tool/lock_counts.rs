//! Lock acquisitions of one client against those counted on real servers.

use std::collections::BTreeMap;

use pgcurve_models::{mechanisms, wait_event_of};

use crate::{Desk, Row, number, reference};

/// Below this a count is rounding, or comes from what is not modelled, such as adding a page.
const NEGLIGIBLE: f64 = 0.025;

/// pgcurve keeps one name for a lock in every release.
fn our_name(theirs: &str) -> String {
    let event = match theirs {
        "buffer_mapping" => "BufferMapping",
        "predicate_lock_manager" => "PredicateLockManager",
        "lock_manager" => "LockManager",
        "wal_insert" => "WALInsert",
        same => same,
    };
    let mut names = mechanisms().into_iter().flat_map(|one| one.locks).map(|lock| lock.name);
    let ours = names.find(|name| wait_event_of(name) == format!("LWLock:{event}"));
    ours.unwrap_or(theirs).to_owned()
}

fn options_for(row: &Row) -> String {
    let release = row["tree"].split("beta").next().unwrap();
    // The counted runs were short, and came after only so many transactions on vacuumed tables.
    let workload = match row["workload"].as_str() {
        "tpcb" => "tpcb-like --set aged_xids=2000 --set warm_up=0.4 --set transactions=10000",
        "simple-update" => {
            "simple-update --set aged_xids=16000 --set warm_up=0.4 --set transactions=10000"
        }
        other => other,
    };
    format!(
        "--postgres {release} --workload {workload} --protocol {} --isolation {}",
        row["protocol"], row["isolation"]
    )
}

/// The counts that are over 10% off.
fn misses_in(table: &str, with_conditional: bool) -> Vec<String> {
    let counted = reference(table);
    let mut cases: BTreeMap<String, Vec<&Row>> = BTreeMap::new();
    for row in counted.iter().filter(|row| !with_conditional || row["workload"] != "select-only") {
        cases.entry(options_for(row)).or_default().push(row);
    }
    let (mut worst, mut misses) = (0.0_f64, Vec::new());
    for (options, real) in &cases {
        let mut counts: BTreeMap<(String, &str), (f64, f64)> = BTreeMap::new();
        let simulated =
            Desk::after(&format!("{options} --scale 10 --clients 1 --runs 1")).table("locks.csv");
        for mode in ["shacq", "exacq"] {
            for row in &simulated {
                let extra = if with_conditional && mode == "exacq" {
                    number(row, "conditional")
                } else {
                    0.0
                };
                counts.entry((row["lock"].clone(), mode)).or_default().0 =
                    number(row, mode) + extra;
            }
            for row in real {
                counts.entry((our_name(&row["lock"]), mode)).or_default().1 =
                    number(row, &format!("{mode}_per_txn"));
            }
        }
        for (lock, (ours, theirs)) in
            counts.into_iter().filter(|(_, both)| both.0.max(both.1) > NEGLIGIBLE)
        {
            let error = (ours / theirs - 1.0).abs();
            worst = worst.max(error);
            misses.extend(
                (error > 0.10).then(|| format!("{options}: {lock:?} {ours} against {theirs}")),
            );
        }
    }
    println!("{table}: {} cases, worst difference {:.1}%", cases.len(), worst * 100.0);

    assert_eq!(cases.len(), if with_conditional { 8 } else { 32 });
    misses
}

#[test]
#[ignore = "needs the published tables"]
fn locks_are_counted_as_lwlock_stats_counts_them() {
    assert_eq!(misses_in("lock-counts/data.csv", false), [""; 0]);
}

#[test]
#[ignore = "needs the published tables"]
fn conditional_acquisitions_agree_too() {
    // The model clears a visibility map bit that the oldest counted servers had never set.
    let misses = misses_in("lock-counts/with-conditional.csv", true);
    let is_on_the_scoreboard = |miss: &String| {
        miss.contains("9.2dev --workload tpcb-like") && miss.contains("buffer_content")
    };
    assert!(misses.iter().all(is_on_the_scoreboard), "{misses:?}");
}
