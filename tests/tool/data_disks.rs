//! Checkpoints and evictions write to the data disks, and writers wait when those cannot keep up.

use crate::{Desk, assert_within, number};

/// Disks that write 700 pages a second, under 327,869 pages of accounts.
const SLOW_DISKS: &str =
    "--machine sata-raid-4 --workload tpcb-like --scale 200 --runs 1 --set disk_read_us=20000";
const ACCOUNT_PAGES: f64 = 20e6 / 61.0;
const INDEX_LEAVES: f64 = 20e6 / 366.0;
/// An update that moves its row changes a leaf too.
const MOVES: f64 = 0.02;

fn only(desk: &Desk, column: &str) -> f64 {
    number(&desk.table("results.csv")[0], column)
}

/// The different pages among random ones, a second, if they are written at such intervals.
fn pages_a_second(tps: f64, interval_s: f64) -> f64 {
    let among = |pages: f64, changes: f64| -pages * libm::expm1(-changes * interval_s / pages);
    (among(ACCOUNT_PAGES, tps) + among(INDEX_LEAVES, MOVES * tps)) / interval_s
}

fn written_a_second(desk: &Desk, of_disks: f64) -> f64 {
    only(desk, "data_disks_busy") * of_disks
}

#[test]
fn writers_go_no_faster_than_checkpoints_can_write_their_pages() {
    let desk = Desk::after(&format!("{SLOW_DISKS} --clients 16"));
    assert_within("pages a second", pages_a_second(only(&desk, "tps"), 300.0), 630.0..=735.0);
    assert_within("busy", only(&desk, "data_disks_busy"), 0.95..=1.0);
    assert_eq!(desk.table("results.csv")[0]["settled"], "yes");
    let waits = desk.table("waits.csv");
    let top = waits.iter().max_by(|a, b| number(a, "sessions").total_cmp(&number(b, "sessions")));
    assert_eq!(top.unwrap()["wait_event"], "DataFileWrite");
}

#[test]
fn disks_that_keep_up_are_busy_for_the_pages_of_a_checkpoint_and_hold_nobody_up() {
    let desk = Desk::after(&format!(
        "{SLOW_DISKS} --clients 16 --set checkpoint_timeout=30min --set transactions=12000"
    ));
    let expected = pages_a_second(only(&desk, "tps"), 1800.0);
    assert_within("written", written_a_second(&desk, 700.0) / expected, 0.85..=1.15);
    assert!(desk.table("waits.csv").iter().all(|wait| wait["wait_event"] != "DataFileWrite"));
}

#[test]
fn evicted_pages_reach_the_disks_once_for_each_time_that_the_kernel_writes_them() {
    let options =
        "--clients 16 --set ram_gb=64 --set disk_read_us=1000 --set checkpoint_timeout=24h";
    let desk = Desk::after(&format!("{SLOW_DISKS} {options} --set shared_buffers=16MB"));
    let expected = pages_a_second(only(&desk, "tps"), 30.0);
    assert_within("written", written_a_second(&desk, 14_000.0) / expected, 0.9..=1.1);
}

#[test]
fn reads_queue_behind_a_checkpoint_s_pages_only_if_those_wait_for_its_fsync() {
    let load = "--machine sata-raid-4 --workload tpcb-like --scale 2000 --runs 1 --clients 16 \
                --set disk_read_us=20000 --set rate=60 --set seconds=200 --set warm_up=1";
    let [kept, flushed] = ["0", "256kB"].map(|size| {
        Desk::after(&format!(
            "{load} --set checkpoint_timeout=30s --set checkpoint_flush_after={size}"
        ))
    });
    let full_queue_ms = 1e3 * 128.0 / 700.0;
    assert!(only(&flushed, "latency_p99_ms") < full_queue_ms);
    assert!(only(&kept, "latency_p99_ms") > full_queue_ms);
    let busy = only(&kept, "data_disks_busy") / only(&flushed, "data_disks_busy");
    assert_within("the disks' work", busy, 0.9..=1.1);
}

#[test]
fn an_unlogged_table_writes_no_wal_waits_for_no_flush_and_is_in_no_checkpoint() {
    let run = |logged: bool| {
        let desk = Desk::new();
        desk.write("w.ron", format!(r#"(format: 1,
            tables: [(name: "read", rows: 9), (name: "t", rows: 100000, logged: {logged})],
            transactions: [(name: "u", statements: [(execute_us: 9, steps: [Read(table: "read"), Update(table: "t")])])])"#));
        desk.succeed(
            "run --machine laptop-4 --workload w.ron --clients 1 --runs 1 --set transactions=500",
        );
        let counts = desk.table("counts.csv");
        let records = counts.iter().find(|row| row["counter"] == "wal_records").unwrap();
        (
            number(records, "per_transaction"),
            only(&desk, "latency_mean_ms"),
            only(&desk, "data_disks_busy"),
        )
    };
    // The laptop's flush takes 1 ms, and the commit's record is always there.
    assert!(matches!(run(true), (2.0.., 0.9.., 0.0001..)), "{:?}", run(true));
    assert!(matches!(run(false), (1.0, ..0.2, 0.0)), "{:?}", run(false));
}

#[test]
fn a_guessed_read_time_that_decides_the_answer_is_named_and_widens_the_range() {
    let width = |options: &str| {
        let desk = Desk::new();
        let printed = desk.succeed(&format!(
            "run --machine m6i.4xlarge --clients 64 --scale 100000 --runs 1 --set transactions=2000 {options}"
        ));
        (
            only(&desk, "range_high") / only(&desk, "range_low"),
            printed.contains("Guess: the read time"),
        )
    };
    let [(guessed, is_named), (given, is_named_too)] = ["", "--set disk_read_us=600"].map(width);
    assert!(is_named && !is_named_too);
    assert!(guessed > 2.0 * given, "{guessed} {given}");
}
