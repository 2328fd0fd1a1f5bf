//! The accuracy targets of the write studies.

use crate::explaining::{blamed, explained};
use crate::studies_of_writes::per_second;
use crate::{Desk, assert_within, number, reference};

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn a_cached_snapshot_moves_the_blocking_to_clog() {
    let desk = Desk::after("2016-cached-snapshot --clients 64");
    let ratio = |lock, counter| per_second(&desk, "cached-snapshot", 64, lock, counter);
    assert!(ratio("ProcArrayLock", "blk") < 1.0);
    assert_within("ProcArrayLock exacq", ratio("ProcArrayLock", "exacq"), 1.2..=1.9);
    assert_within("ProcArrayLock dequeue self", ratio("ProcArrayLock", "dequeue_self"), 1.4..=3.0);
    assert_within("CLOG blk", ratio("CLogControlLock", "blk"), 1.0..=1.4);
    assert_within(
        "throughput",
        desk.tps("cached-snapshot", 64) / desk.tps("master", 64),
        1.0..=1.2,
    );
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn the_group_clog_update_gains_at_many_clients() {
    let desk = Desk::after("2016-clog-group --clients 1,128 --runs 3");
    assert_within("the fitted point", desk.tps("master", 1) / 964.0, 0.98..=1.02);
    assert_within(
        "gain at 128",
        desk.tps("group-update", 128) / desk.tps("master", 128),
        1.15..=1.40,
    );
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn the_group_clog_update_costs_nothing_at_one_client() {
    for machine in ["laptop-4", "opteron-32", "westmere-64"] {
        let desk = Desk::after(&format!("2016-clog-group --machine {machine} --clients 1"));
        assert_within(machine, desk.tps("group-update", 1) / desk.tps("master", 1), 0.98..=1.02);
    }
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn the_group_clog_update_relieves_its_lock() {
    let desk = Desk::after("2015-clog-group-locks --clients 128 --runs 3");
    let ratio = |counter| per_second(&desk, "group-update", 128, "CLogControlLock", counter);
    assert_within("exacq", ratio("exacq"), 0.35..=0.7);
    assert!(ratio("blk") < 1.0);
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn lazy_xids_make_no_difference_when_the_disks_set_the_pace() {
    let desk = Desk::after("2007-lazy-xid");
    let before = desk.row("results.csv", "before", 50);
    assert_within("NOTPM", number(&before, "notpm") / 1103.45, 0.98..=1.02);
    let others = number(&before, "cpus_busy").max(number(&before, "log_device_busy"));
    assert!(number(&before, "data_disks_busy") > 0.9 && others < 0.1, "{before:?}");
    let verdict = desk.row("comparison.csv", "after", 50);
    assert!(["no detectable difference", "negligible"].contains(&verdict["verdict"].as_str()));
    for end in ["gain_low_percent", "gain_high_percent"] {
        assert_within(end, number(&verdict, end), -2.0..=2.0);
    }

    let published = reference("2007-lazy-xid/transactions.csv");
    let simulated = desk.table("transactions.csv");
    for real in &published {
        let same = |row: &&crate::Row| {
            ["variant", "transaction"].iter().all(|key| row[*key] == real[*key])
        };
        let ours = simulated.iter().find(same).unwrap();
        for column in ["response_mean_s", "response_p90_s"] {
            let what = format!("{} {} {column}", real["variant"], real["transaction"]);
            assert_within(&what, number(ours, column) / number(real, column), 0.65..=1.35);
        }
    }
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn explain_blames_the_clog_lock_and_the_disks() {
    let (desk, _) = explained(
        "--machine westmere-64 --postgres 2016-02-20 --workload tpcb-like --protocol prepared --scale 1000 --clients 160 --set transactions=2500",
    );
    assert_eq!(blamed(&desk), "CLogControlLock");
    let (desk, _) = explained("2007-lazy-xid --postgres 8.2 --set seconds=120");
    assert_eq!(blamed(&desk), "data-disks");
}
