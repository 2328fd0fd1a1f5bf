//! `pgcurve explain` against causes that are known.

use serde_json::Value;

use crate::{Desk, assert_within};

fn explained(arguments: &str) -> (Desk, String) {
    let desk = Desk::new();
    let said = desk.succeed(&format!("explain {arguments} --runs 1"));
    (desk, said.replace('\n', " "))
}

fn blamed(desk: &Desk) -> String {
    let round = &desk.json()["explanations"][0]["rounds"][0];
    round["trials"][round["bottleneck"].as_u64().unwrap() as usize]["key"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn on_9_1_it_is_the_lock_manager_and_an_upgrade_helps_most() {
    let (desk, said) =
        explained("--machine opteron-32 --postgres 9.1 --clients 1,16,32 --set run_length=0.3");
    assert_eq!(blamed(&desk), "LockMgrLock");
    assert!(
        said.contains("Scaling stops at") && said.contains("the bottleneck is the lock manager"),
        "{said}"
    );
    assert!(
        said.contains("The next bottleneck would be")
            && said.contains("in practice is to upgrade to 18"),
        "{said}"
    );
    assert!(desk.read("results/report.html").contains("the bottleneck is the lock manager"));
}

#[test]
fn under_serializable_it_is_a_lock_of_ssi() {
    let (desk, _) = explained(
        "--machine opteron-32 --postgres 9.2dev --isolation serializable --clients 32 --set run_length=0.2",
    );
    assert!(blamed(&desk).starts_with("Serializable"), "{}", blamed(&desk));
}

#[test]
fn on_13_with_idle_connections_it_is_the_snapshot_scan() {
    let (desk, _) = explained(
        "--machine broadwell-16 --postgres 13 --clients 8 --idle 0,5000 --set run_length=0.3",
    );
    assert_eq!(blamed(&desk), "GetSnapshotData");
}

#[test]
fn with_nothing_contended_it_is_the_cpu() {
    let (desk, said) = explained("--machine laptop-4 --clients 1,8 --set run_length=0.3");
    assert_eq!(blamed(&desk), "cpu");
    assert!(said.contains("nothing is much contended"), "{said}");
}

#[test]
fn any_other_resource_can_be_the_answer() {
    let cases = [
        ("--machine broadwell-16 --threads 1 --clients 16 --protocol prepared", "client-threads"),
        ("--machine laptop-4 --workload simple-update --clients 4", "log-device"),
        (
            "--machine broadwell-16 --workload tpcb-like --scale 1 --clients 8 --set fsync=off",
            "row-locks",
        ),
        ("--machine laptop-4 --clients 4 --set rate=1000", "demand"),
        ("--machine laptop-4 --clients 2 --set client_location=remote", "network"),
    ];
    for (arguments, cause) in cases {
        assert_eq!(blamed(&explained(&format!("{arguments} --set transactions=300")).0), cause);
    }
}

#[test]
fn a_name_that_no_run_has_met_cannot_be_freed() {
    let outcome =
        Desk::new().pgcurve("explain --machine laptop-4 --clients 2 --runs 1 --free ProcArayLock");
    assert!(
        outcome.status == 2 && outcome.stderr.contains("`ProcArrayLock`"),
        "{}",
        outcome.stderr
    );
}

#[test]
#[cfg_attr(debug_assertions, ignore = "runs in the release build")]
fn in_the_studies_of_writes_it_is_the_clog_lock_and_the_disks() {
    let (desk, _) = explained(
        "--machine westmere-64 --postgres 2016-02-20 --workload tpcb-like --protocol prepared --scale 1000 --clients 160 --set transactions=2500",
    );
    assert_eq!(blamed(&desk), "CLogControlLock");
    let (desk, _) = explained("2007-lazy-xid --postgres 8.2 --set seconds=100");
    assert_eq!(blamed(&desk), "data-disks");
}

/// Each case is a study's base and its patch, at a load where the patch gains.
#[test]
#[cfg_attr(debug_assertions, ignore = "runs in the release build")]
fn in_the_studies_freeing_a_patch_s_locks_gains_no_less_than_the_patch() {
    let cases = [
        (
            "2011-isolation --clients 32 --set run_length=0.5",
            "9.1",
            "--postgres 9.2dev",
            "LockMgrLock,SInvalReadLock",
        ),
        (
            "2011-pgxact --clients 32 --set transactions=4000",
            "2011-11-23",
            "--set pgxact=on",
            "ProcArrayLock",
        ),
        (
            "2016-cached-snapshot --clients 64 --set transactions=1500",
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
        (
            "2024-xeon-partition-join --clients 32 --protocol prepared --set partitions=10 --set run_length=0.1",
            "2024-01-19",
            "--set fast_path_groups=on",
            "LockMgrLock",
        ),
    ];
    for (study, release, patch, locks) in cases {
        let (desk, _) = explained(&format!("{study} --postgres {release} --free {locks}"));
        let json = desk.json();
        let trials = json["explanations"][0]["rounds"][0]["trials"].as_array().unwrap();
        let asked = |trial: &&Value| trial["description"].as_str().unwrap().ends_with("as asked");
        let foretold = trials.iter().find(asked).unwrap()["gain"].as_f64().unwrap();
        let same_release = if patch.contains("--postgres") {
            String::new()
        } else {
            format!("--postgres {release}")
        };
        let tps = |json: Value| json["points"][0]["tps"].as_f64().unwrap();
        let gain = tps(Desk::after(&format!("{study} {same_release} {patch} --runs 1")).json())
            / tps(json)
            - 1.0;
        assert_within(study, gain, 0.0..=foretold);
    }
}
