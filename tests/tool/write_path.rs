//! Each mechanism of the write path, by an effect that can be worked out without the simulator.

use crate::{Desk, assert_within, number};

const INSTANT_WAKE_UPS: &str =
    "--set idle_exit_us=0 --set deep_idle_exit_us=0 --set wake_call_ns=0";

fn one_point(options: &str) -> Desk {
    Desk::after(&format!(
        "--machine westmere-64 --protocol prepared --runs 1 {INSTANT_WAKE_UPS} {options}"
    ))
}

fn only(desk: &Desk, column: &str) -> f64 {
    number(&desk.table("results.csv")[0], column)
}

#[test]
fn clog_misses_follow_the_scale_and_the_buffers() {
    // A miss takes the lock exclusively twice, and the commit once.
    let misses = |options: &str| {
        let desk =
            one_point(&format!("--postgres 9.5 --workload simple-update --clients 1 {options}"));
        (number(&desk.lock("9.5", 1, "CLogControlLock"), "exacq") - 1.0) / 2.0
    };
    // Look-ups reach back 50 pages on average, so even the best 32 pages miss e^-0.64 of them.
    assert_within("scale 1000", misses("--scale 1000"), 0.53..=0.75);
    assert_within("512 buffers", misses("--scale 1000 --set clog_buffers=512"), 0.0..=0.005);
    assert_within("scale 10", misses("--scale 10"), 0.0..=0.005);
    assert_within("a fresh database", misses("--scale 1000 --set aged_xids=0"), 0.0..=0.005);
}

#[test]
fn only_a_synchronous_commit_waits_for_the_flush() {
    let latency_ms = |options: &str| {
        // In so long a wait a core would fall deeply asleep and slow its clock, which adds time.
        let awake =
            "--set deep_idle_residency_us=1e9 --set flush_residency_us=1e9 --set idle_clock=1";
        let options = format!(
            "--workload simple-update --clients 1 --set log_flush_us=5000 {awake} {options}"
        );
        only(&one_point(&options), "latency_mean_ms")
    };
    for option in ["synchronous_commit=off", "fsync=off", "unlogged_tables=on"] {
        assert_within(option, latency_ms("") - latency_ms(&format!("--set {option}")), 4.9..=5.2);
    }
}

#[test]
fn one_flush_serves_many_commits() {
    let desk = one_point(
        "--workload simple-update --clients 32 --set log_flush_us=5000 --set transactions=2000",
    );
    // Half of the clients share a flush, while the other half waits for the next.
    assert_within("commits a flush", only(&desk, "tps") * 0.005, 14.0..=32.0);
}

#[test]
fn one_branch_row_lets_one_commit_through_at_a_time() {
    let desk = one_point(
        "--workload tpcb-like --scale 1 --clients 16 --set log_flush_us=5000 --set transactions=500",
    );
    assert_within("commits a flush", only(&desk, "tps") * 0.005, 0.8..=1.02);
}

#[test]
fn frequent_checkpoints_add_a_page_image_to_each_account_update() {
    let flush_ms = |options: &str| {
        let options = format!(
            "--workload simple-update --clients 1 --set checkpoint_timeout=1s --set log_mb_per_s=8.192 {options}"
        );
        only(&one_point(&options), "log_device_busy") / only(&one_point(&options), "tps") * 1e3
    };
    assert_within("ms for 8 kB", flush_ms("") - flush_ms("--set full_page_writes=off"), 0.95..=1.1);
}

#[test]
fn data_beyond_the_memory_is_read_from_the_disks() {
    let desk = one_point(
        "--scale 1000 --clients 1 --set shared_buffers=128MB --set ram_gb=0.25 --set disk_read_us=1000",
    );
    // Hardly a leaf or a heap page of these 15 GB is in memory.
    assert_within(
        "reads a transaction",
        only(&desk, "data_disks_busy") * 32.0 / only(&desk, "tps") * 1e3,
        1.9..=2.02,
    );
}

#[test]
fn the_65th_subxid_sends_readers_to_pg_subtrans() {
    let readers = |savepoints: u32| {
        let desk = Desk::new();
        let nested = format!(
            "Repeat(min: {savepoints}, max: {savepoints}, steps: [Savepoint, Insert(table: \"log\")])"
        );
        let workload = format!(
            r#"(format: 1, tables: [(name: "log", rows: 0, indexes: 0), (name: "t", rows: 1)], transactions: [
                (name: "long", weight: 0.01, statements: [(execute_us: 1, steps: [{nested}]), (execute_us: 5000)]),
                (name: "short", statements: [(execute_us: 5, steps: [Update(table: "t")])]),
            ])"#
        );
        desk.write("nested.ron", workload);
        desk.succeed("run --workload nested.ron --postgres 13 --clients 4 --runs 1");
        number(&desk.lock("13", 4, "SubtransControlLock"), "shacq")
    };
    assert_eq!(readers(64), 0.0);
    assert!(readers(65) > 0.1);
}

#[test]
fn a_row_conflict_fails_a_transaction_only_above_read_committed() {
    let failed = |isolation: &str| {
        let desk = one_point(&format!(
            "--workload tpcb-like --scale 4 --clients 8 --isolation {isolation}"
        ));
        number(&desk.table("transactions.csv")[0], "failure_percent")
    };
    assert_eq!(failed("read-committed"), 0.0);
    // Whoever aborts a serializable transaction commits, so they cannot starve each other.
    for isolation in ["repeatable-read", "serializable"] {
        assert_within(isolation, failed(isolation), 20.0..=88.0);
    }
}

#[test]
fn terminals_that_think_offer_the_load_that_tpc_c_prescribes() {
    let desk =
        one_point("--workload dbt2 --scale 20 --clients 10 --set seconds=900 --set warm_up=0.1");
    assert_within("NOTPM a warehouse", only(&desk, "notpm") / 20.0, 12.4..=13.3);
}

#[test]
fn a_patch_that_pays_at_one_client_for_its_gain_is_flagged() {
    let desk = Desk::new();
    let variants =
        r#"[(name: "base"), (name: "patch", set: { fast_path_locks: on, cpu_factor: 1.1 })]"#;
    desk.write(
        "mine.ron",
        format!("(format: 1, machine: \"opteron-32\", postgres: \"9.1\", variants: {variants})"),
    );
    let summary = desk.succeed("run mine.ron --clients 1,24 --set transactions=2000");
    assert!(summary.contains("patch gains at many clients but loses at one"), "{summary}");
    let verdicts: Vec<String> =
        desk.table("comparison.csv").iter().map(|row| row["verdict"].clone()).collect();
    assert_eq!(verdicts, ["slower", "faster"]);
}

/// The waiters' pins keep the page from being pruned, yet a page holds only so many versions.
#[test]
fn a_hot_row_is_no_slower_in_a_long_run_than_in_a_short_one() {
    let tps = |transactions: u32| {
        let load = "--workload tpcb-like --scale 1 --clients 32 --set fsync=off";
        only(&one_point(&format!("{load} --set transactions={transactions}")), "tps")
    };
    assert_within("long over short", tps(16_000) / tps(2000), 0.95..=1.05);
}
