//! Where a real server's behaviour is known, and the model once had another.

use crate::{Desk, assert_within, number};

fn lock_count(arguments: &str, lock: &str) -> f64 {
    let desk = Desk::after(&format!(
        "{arguments} --machine laptop-4 --clients 1 --runs 1 --set transactions=200"
    ));
    let rows = desk.table("locks.csv");
    rows.iter().filter(|row| row["lock"] == lock).map(|row| number(row, "exacq")).sum()
}

#[test]
fn a_prepared_look_up_locks_every_partition_only_under_a_generic_plan() {
    let locks = |mode: &str| {
        lock_count(
            &format!(
                "--postgres 17 --protocol prepared --set partitions=100 --set plan_cache_mode={mode}"
            ),
            "LockMgrLock",
        )
    };
    assert_eq!(locks("auto"), 0.0);
    // A real server takes 102 relation locks, of which 16 fit the fast path.
    assert!(locks("force_generic_plan") >= 86.0);
}

#[test]
fn fifty_partitions_fit_the_fast_path_of_18_whatever_their_indexes() {
    for indexes in 0..3 {
        let set = format!(
            "--set partitions=50 --set extra_indexes={indexes} --set plan_cache_mode=force_generic_plan"
        );
        assert_eq!(
            lock_count(&format!("--postgres 18 --protocol prepared {set}"), "LockMgrLock"),
            0.0
        );
    }
}

#[test]
fn waiters_for_a_hot_row_mostly_wait_for_its_xid() {
    let desk = Desk::after(
        "--machine milan-2 --workload tpcb-like --scale 1 --clients 16 --runs 1 --set transactions=1000",
    );
    let time = desk.table("time.csv");
    let us = |event: &str| number(time.iter().find(|row| row["activity"] == event).unwrap(), "us");
    // A real server has 79% and 11%, which is a share of 0.88.
    assert_within(
        "xid",
        us("Lock:transactionid") / (us("Lock:transactionid") + us("Lock:tuple")),
        0.78..=0.98,
    );
}

#[test]
fn postgresqls_own_spellings_are_taken() {
    let set = "--set transaction_buffers=8MB --set subtransaction_buffers=256kB --set checkpoint_timeout=1d \
               --set deadlock_timeout=1500us --set shared_buffers=134217728B --set huge_pages=true \
               --set default_transaction_isolation=serializable";
    let json = Desk::after(&format!(
        "--machine laptop-4 --clients 1 --runs 1 --set transactions=50 {set}"
    ))
    .json();
    let settings = &json["scenario"]["variants"][0]["settings"];
    for (key, value) in [
        ("transaction_buffers", "1024"),
        ("subtransaction_buffers", "32"),
        ("checkpoint_timeout", "86400s"),
        ("deadlock_timeout", "0.0015s"),
        ("shared_buffers", "128MB"),
        ("huge_pages", "on"),
        ("isolation", "serializable"),
    ] {
        assert_eq!(settings[key], value);
    }
}

#[test]
fn the_wal_writer_of_17_waits_for_a_megabyte() {
    let writes = |release: &str| {
        let desk = Desk::after(&format!(
            "--postgres {release} --machine laptop-4 --workload tpcb-like --clients 4 --runs 1 --set synchronous_commit=off"
        ));
        number(&desk.lock(release, 4, "WALWriteLock"), "exacq")
    };
    assert!(writes("17") < writes("16") / 2.0);
}

#[test]
fn a_rate_that_is_not_held_is_flagged() {
    let flags = |rate: u32| {
        let arguments = format!(
            "run --machine laptop-4 --clients 8 --runs 1 --set transactions=2000 --set rate={rate}"
        );
        Desk::new().succeed(&arguments).contains("Rate not held")
    };
    assert_eq!([1000, 1_000_000].map(flags), [false, true]);
}

#[test]
fn snapshots_by_commit_sequence_number_run_on_releases_without_banks() {
    let desk = Desk::after(
        "--postgres 9.1,16 --workload tpcb-like --set csn_snapshots=on --clients 4 --runs 1 --set transactions=200",
    );
    assert!(desk.tps("9.1", 4) > 0.0 && desk.tps("16", 4) > 0.0);
}

#[test]
fn a_commit_takes_the_lock_of_synchronous_replication_from_10_to_13_unless_it_is_local() {
    let takings = |(release, commit): (&str, &str)| {
        let load = format!("--workload key-update --set synchronous_commit={commit}");
        lock_count(&format!("--postgres {release} {load}"), "SyncRepLock").round()
    };
    let cases = [("9.6", "on"), ("10", "on"), ("13", "on"), ("13", "local"), ("14", "on")];
    assert_eq!(cases.map(takings), [0.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn before_18_a_wait_for_a_row_takes_the_lock_table_three_times_and_not_twice() {
    let desk = Desk::after(
        "--postgres 17,18 --workload sysbench-update-one --clients 32 --runs 1 --set transactions=300",
    );
    let takings = |release: &str| number(&desk.lock(release, 32, "LockMgrLock"), "exacq");
    // Real builds count 128 and 85 at 80 clients.
    assert_within("17 over 18", takings("17") / takings("18"), 1.3..=1.7);
}
