//! What a developer gets from one command about a patch.

use crate::{Desk, assert_within, number};

#[test]
fn a_patch_on_run_gives_a_verdict_a_panel_of_gains_and_commands_for_a_real_machine() {
    let desk = Desk::after(
        "--machine milan-2 --workload key-update --clients 1,2 --set transactions=300 --patch synchronous_commit=off",
    );
    assert!(desk.tps("patched", 1) > desk.tps("18", 1));
    assert!(desk.read("results/scaling.svg").contains("Gain over 18"));
    assert!(desk.read("results/mail.txt").starts_with("Against 18, patched gains up to"));

    let desk = Desk::after(
        "--machine milan-2 --clients 2 --scale 3 --set transactions=300 --patch NUM_XLOGINSERT_LOCKS=32",
    );
    let mail = desk.read("results/mail.txt");
    assert!(mail.contains("wal_insert_locks=32") && !mail.contains("-0.0 "), "{mail}");
    assert!(mail.contains("pgbench -i -s 3\npgbench -b select-only -M simple -c 1"), "{mail}");
    assert!(desk.succeed("list settings").contains("NUM_LOCK_PARTITIONS"));
}

#[test]
fn a_map_finds_the_workload_that_a_patch_is_for() {
    let desk = Desk::new();
    let printed = desk.succeed(
        "map --machine milan-2 --clients 2 --quick --set transactions=150 --patch partition_execute_us=50",
    );
    let cells = desk.table("map.csv");
    let worst = cells.iter().find(|cell| cell["verdict"] == "slower").expect(&printed);
    assert!(["lock manager", "many partitions"].contains(&&*worst["workload"]), "{printed}");

    let closer = worst["command"].replacen("pgcurve explain", "run", 1);
    desk.succeed(&closer);
    let gain = 100.0 * (desk.tps("patched", 2) / desk.tps("18", 2) - 1.0);
    assert_within("the cell's gain", gain / number(worst, "gain_percent"), 0.9..=1.1);
}

#[test]
fn an_extra_is_used_once_at_each_pass_of_its_place() {
    let desk = Desk::new();
    let extra = |at: &str| format!(r#"(name: "{at}", kind: LwLock, at: {at}),"#);
    let extras = ["BufferHit", "WalInsert", "Snapshot", "Commit"].map(extra).concat();
    desk.write("s.ron", format!(r#"(format: 1, workload: "simple-update", extras: [{extras}])"#));
    desk.succeed("run s.ron --machine milan-2 --clients 1 --runs 1 --set transactions=400");
    let uses = |lock: &str, column: &str| number(&desk.lock("18", 1, lock), column);
    assert_within("commits", uses("Commit", "exacq"), 0.99..=1.01);
    assert_within(
        "records",
        uses("WalInsert", "exacq") / uses("WALInsertLock", "exacq"),
        0.95..=1.05,
    );
    assert_within("hits", uses("BufferHit", "exacq") / uses("BufMappingLock", "shacq"), 0.9..=1.0);
    assert!(uses("Snapshot", "exacq") >= 3.0);
}
