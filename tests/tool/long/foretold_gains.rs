//! What `explain` foretells for a patch's locks bounds what the patch gains.

use serde_json::Value;

use crate::explaining::explained;
use crate::{Desk, assert_within};

/// Each case is a study's base and its patch, at a load where the patch gains.
#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn in_the_studies_freeing_a_patch_s_locks_gains_no_less_than_the_patch() {
    let cases = [
        (
            "2011-isolation --clients 32 --set run_length=0.5",
            "9.1",
            "--postgres 9.2dev",
            "LockMgrLock,SInvalReadLock",
        ),
        ("2011-pgxact --clients 32", "2011-11-23", "--set pgxact=on", "ProcArrayLock"),
        (
            "2016-cached-snapshot --clients 64 --set transactions=12000",
            "2016-03-01",
            "--set cached_snapshot=on",
            "ProcArrayLock",
        ),
        (
            "2016-clog-group --clients 160 --set transactions=2500",
            "2016-02-20",
            "--set group_clog_update=on",
            "CLogControlLock",
        ),
        (
            "2016-update-95-96 --clients 64",
            "9.5",
            "--postgres 9.6",
            "ProcArrayLock,CLogControlLock",
        ),
        (
            "2020-snapshot-scalability --clients 200 --set transactions=4000",
            "2020-03-01",
            "--set dense_xids=on",
            "ProcArrayLock",
        ),
    ];
    for (study, release, patch, locks) in cases {
        let (gain, foretold) = gains(study, release, patch, locks);
        // Paired runs of a switch that does nothing are the same run, and gain exactly nothing.
        assert_within(study, gain, f64::MIN_POSITIVE..=foretold);
    }
}

/// The patch takes next to all work out of the lock, so the two tie within the scatter of runs.
#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn the_larger_fast_path_gains_as_much_as_a_free_lock_manager() {
    let study = "2024-xeon-partition-join --clients 32 --protocol prepared --set partitions=10 --set run_length=6";
    let (gain, foretold) = gains(study, "2024-01-19", "--set fast_path_groups=on", "LockMgrLock");
    assert_within(study, (1.0 + gain) / (1.0 + foretold), 0.98..=1.005);
}

/// The patch's gain, and the one that `explain` foretells for its locks.
fn gains(study: &str, release: &str, patch: &str, locks: &str) -> (f64, f64) {
    let (desk, _) = explained(&format!("{study} --postgres {release} --free {locks}"));
    let json = desk.json();
    let trials = json["explanations"][0]["rounds"][0]["trials"].as_array().unwrap();
    let asked = |trial: &&Value| trial["description"].as_str().unwrap().ends_with("as asked");
    let foretold = trials.iter().find(asked).unwrap()["gain"].as_f64().unwrap();
    let same_release =
        if patch.contains("--postgres") { String::new() } else { format!("--postgres {release}") };
    let patched = Desk::after(&format!("{study} {same_release} {patch} --runs 1")).json();
    let tps = |json: &Value| json["points"][0]["tps"].as_f64().unwrap();
    (tps(&patched) / tps(&json) - 1.0, foretold)
}
