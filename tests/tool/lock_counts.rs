//! Lock acquisitions of one client against those counted on real servers.

use std::collections::BTreeMap;

use crate::{Desk, Row, number, reference};

const TREES: [(&str, &str); 3] = [("9.1", "9.1"), ("9.2dev", "9.2dev"), ("9.6beta4", "9.6")];

/// pgcurve keeps one name for a lock in every release.
fn our_name(theirs: &str) -> &str {
    match theirs {
        "buffer_mapping" => "BufMappingLock",
        "predicate_lock_manager" => "PredicateLockMgrLock",
        same => same,
    }
}

#[test]
fn every_modelled_lock_is_taken_as_often_as_on_a_real_server() {
    let Some(counted) = reference("lock-counts/data.csv") else { return };
    let mut cases: BTreeMap<String, Vec<&Row>> = BTreeMap::new();
    for row in counted.iter().filter(|row| row["workload"] == "select-only") {
        let Some((_, release)) = TREES.iter().find(|tree| tree.0 == row["tree"]) else { continue };
        let options = format!(
            "--postgres {release} --protocol {} --isolation {}",
            row["protocol"], row["isolation"]
        );
        cases.entry(options).or_default().push(row);
    }
    let mut worst: f64 = 0.0;
    for (options, real) in &cases {
        let simulated =
            Desk::after(&format!("{options} --scale 10 --clients 1 --runs 1")).table("locks.csv");
        assert_eq!(simulated.len(), real.len(), "{options}");
        for real in real {
            let ours = simulated.iter().find(|row| row["lock"] == our_name(&real["lock"])).unwrap();
            for mode in ["shacq", "exacq"] {
                let (ours, theirs) = (number(ours, mode), number(real, &format!("{mode}_per_txn")));
                assert!(
                    (ours - theirs).abs() <= 0.1 * theirs,
                    "{options}: {} {mode} {ours}",
                    real["lock"]
                );
                worst = worst.max((ours / theirs - 1.0).abs());
            }
        }
    }
    println!("{} cases, worst difference {:.1}%", cases.len(), worst * 100.0);
    assert_eq!(cases.len(), 18);
}
