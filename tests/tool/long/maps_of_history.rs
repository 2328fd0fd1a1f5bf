//! Quick maps of changes whose effect on real servers is known.

use crate::{Desk, Row, number};

fn wins(options: &str) -> Vec<Row> {
    let desk = Desk::new();
    println!("{}", desk.succeed(&format!("map --quick {options}")));
    desk.table("map.csv").into_iter().filter(|cell| cell["verdict"] == "faster").collect()
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn the_group_clog_update_wins_only_for_writes_at_many_clients() {
    let wins = wins("--postgres 10 --set clog_buffers=128 --patch group_clog_update=on");
    assert!(wins.iter().any(|cell| cell["machine"] == "westmere-64"));
    for cell in wins {
        // The map's search adds simple-update under several names.
        let is_of_writes =
            cell["workload"] == "writes" || cell["command"].contains("--workload simple-update");
        assert!(is_of_writes && number(&cell, "clients") >= 64.0, "{cell:?}");
    }
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn the_snapshots_of_release_14_win_with_many_connections() {
    let wins = wins("--postgres 13,14 --workload select-only");
    for (machine, clients) in [("skylake-48", "384"), ("westmere-64", "512")] {
        assert!(wins.iter().any(|cell| cell["machine"] == machine && cell["clients"] == clients));
    }
    assert!(wins.iter().all(|cell| cell["clients"] != "1" || number(cell, "gain_percent") < 2.0));
}

/// A ten-thousandth more CPU time changes the steps of every run, and no throughput.
#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn a_switch_that_does_nothing_wins_nowhere_in_19_maps_of_20() {
    let options = "--machine opteron-32,graviton-64 --set transactions=600 --clients 1,8,32 --patch cpu_factor=1.0001";
    let has_wins = |seed: &u32| !wins(&format!("{options} --seed {seed}")).is_empty();
    assert!((1..=20).filter(has_wins).count() <= 1);
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn a_row_s_largest_loss_gets_the_longer_runs_that_it_needs_to_settle() {
    let lowest = |options: &str| {
        let desk = Desk::new();
        let load = "--machine genoa-48 --workload event-log --clients 24";
        desk.succeed(&format!("map proposal-wal-reservation {load} {options}"));
        let gain = |cell: &Row| number(cell, "gain_percent");
        desk.table("map.csv").into_iter().min_by(|a, b| gain(a).total_cmp(&gain(b))).unwrap()
    };
    assert_eq!(lowest("")["steady"], "yes");
    assert_eq!(lowest("--set steps_max=1000000")["steady"], "no");
}
