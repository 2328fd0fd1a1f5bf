//! Each mechanism of an incident, by an effect that can be worked out without the simulator.

use crate::{Desk, assert_within, number};

/// A quick machine that never sleeps deeply, and whose flushes take a millisecond.
const PLAIN: &str = "--machine epyc-96 --protocol prepared --runs 1 --set log_flush_us=1000 \
                     --set deep_idle_exit_us=0 --set idle_exit_us=0 --set full_page_writes=off";
const LOG: &str = r#"(name: "log", rows: 0, indexes: 0, rows_per_page: 200)"#;

/// A run of one transaction with one statement of these steps.
fn run(tables: &str, steps: &str, options: &str) -> Desk {
    let statement = format!("(execute_us: 2, steps: [{steps}])");
    let workload = format!(
        r#"(format: 1, tables: [{tables}], transactions: [(name: "t", statements: [{statement}])])"#
    );
    let desk = Desk::new();
    desk.write("w.ron", workload);
    desk.succeed(&format!("run --workload w.ron {PLAIN} --set transactions=600 {options}"));
    desk
}

fn tps(desk: &Desk) -> f64 {
    number(&desk.table("results.csv")[0], "tps")
}

fn count(desk: &Desk, counter: &str) -> f64 {
    let rows = desk.table("counts.csv");
    number(rows.iter().find(|row| row["counter"] == counter).unwrap(), "per_transaction")
}

fn sessions(desk: &Desk, event: &str) -> f64 {
    let rows = desk.table("waits.csv");
    rows.iter().filter(|row| row["wait_event"] == event).map(|row| number(row, "sessions")).sum()
}

#[test]
fn every_backend_is_in_one_state_that_has_its_release_s_name() {
    for (release, name) in [("9.6", "WALSync"), ("16", "WALSync"), ("17", "WalSync")] {
        let desk = run(
            LOG,
            r#"Insert(table: "log")"#,
            &format!("--postgres {release} --clients 6 --idle 3"),
        );
        let rows = desk.table("waits.csv");
        assert_within(release, rows.iter().map(|row| number(row, "sessions")).sum(), 8.99..=9.01);
        assert_within(name, sessions(&desk, name), 0.9..=1.0);
        assert!(
            rows.iter().any(|row| row["wait_event_type"] == "CPU" && row["wait_event"] == "CPU")
        );
    }
}

#[test]
fn each_locker_of_a_shared_parent_lists_all_the_others() {
    let tables = r#"(name: "child", rows: 0, indexes: 0, references: ["parent"]), (name: "parent", rows: 1, fixed: true)"#;
    // Unlike pauses keep the clients from all ending at once.
    let steps =
        r#"Insert(table: "child"), Pause(ms: 15), Sometimes(share: 0.5, steps: [Pause(ms: 9.7)])"#;
    let desk = run(tables, steps, "--clients 10 --set fsync=off");
    assert_within("members", count(&desk, "multixact_members"), 9.0..=10.0);
    assert_within("none of them waits", tps(&desk), 485.0..=515.0);
    assert_eq!(count(&run(tables, steps, "--clients 1"), "multixact_members"), 0.0);
}

#[test]
fn before_9_3_a_foreign_key_blocks_updates_of_its_parent() {
    let tables = r#"(name: "child", rows: 0, indexes: 0, references: ["parent"]), (name: "parent", rows: 1, fixed: true)"#;
    let steps = r#"Sometimes(share: 0.2, steps: [Update(table: "parent")]), Insert(table: "child"), Pause(ms: 1)"#;
    let waiting = |release: &str| {
        let desk = run(tables, steps, &format!("--postgres {release} --clients 4 --set fsync=off"));
        sessions(&desk, "transactionid") + sessions(&desk, "tuple")
    };
    assert!(waiting("9.2") > 3.0 * waiting("9.3"));
}

#[test]
fn a_lock_that_is_held_through_a_pause_lets_one_through_unless_it_is_shared() {
    let table = r#"(name: "t", rows: 1, fixed: true)"#;
    let cases = [
        (r#"Lock(table: "t")"#, r#"Lock(table: "t", mode: Share)"#, "tuple"),
        ("AdvisoryLock()", "AdvisoryLock(shared: true)", "advisory"),
        (r#"LockTable(table: "t")"#, r#"LockTable(table: "t", mode: Share)"#, "relation"),
    ];
    for (alone, shared, event) in cases {
        let with = |lock: &str| {
            run(table, &format!("{lock}, Pause(ms: 5)"), "--clients 8 --set fsync=off")
        };
        assert_within(alone, tps(&with(alone)), 190.0..=200.0);
        assert_within(event, sessions(&with(alone), event), 5.8..=7.0);
        assert_within(shared, tps(&with(shared)), 1520.0..=1600.0);
    }
    let desk = run(table, r#"PageLock(table: "t", hold_us: 1000)"#, "--clients 8");
    assert_within("page", sessions(&desk, "page"), 6.8..=7.0);
}

#[test]
fn skip_locked_lets_workers_pass_each_other() {
    let queue = r#"(name: "q", rows: 10000, key: Ascending)"#;
    let workers = |skips: bool| {
        let steps =
            format!(r#"Delete(table: "q", row: Oldest, skip_locked: {skips}), Pause(ms: 5)"#);
        tps(&run(queue, &steps, "--clients 8 --set fsync=off --set autovacuum=off"))
    };
    assert_within("waiting", workers(false), 190.0..=200.0);
    assert_within("skipping", workers(true), 1500.0..=1600.0);
}

#[test]
fn a_serial_key_logs_its_sequence_now_and_then_and_splits_its_leaf() {
    let table = r#"(name: "t", rows: 0, key: Ascending, keys_per_leaf: 100)"#;
    let records = |cache: u32| {
        count(
            &run(
                table,
                r#"Insert(table: "t")"#,
                &format!("--clients 1 --set sequence_cache={cache}"),
            ),
            "wal_records",
        )
    };
    // The row, its index entry and the commit, and two for each split.
    assert_within("no cache", records(1) - 3.02, 0.028..=0.033);
    assert_within("a cache", records(1000) - 3.02, -0.003..=0.003);
}

#[test]
fn later_releases_wait_less_to_extend_a_table() {
    let wide = r#"(name: "t", rows: 0, indexes: 0, rows_per_page: 1)"#;
    let rate = |method: &str| {
        let options = format!(
            "--clients 48 --set unlogged_tables=on --set transactions=3000 --set relation_extension={method}"
        );
        tps(&run(wide, r#"Insert(table: "t")"#, &options))
    };
    assert!(rate("bulk") > 1.2 * rate("one-page") && rate("outside-lock") > 1.2 * rate("bulk"));
}

#[test]
fn vacuum_takes_a_queue_s_dead_entries_away() {
    let late_rate = |autovacuum: &str| {
        let vacuum = "--set autovacuum_naptime=100ms --set autovacuum_vacuum_scale_factor=0";
        let slow = "--set marked_entry_ns=100 --set seconds=0.5 --set warm_up=4 --set fsync=off";
        let options = format!("--clients 1 {vacuum} {slow} --set autovacuum={autovacuum}");
        tps(&run(
            r#"(name: "q", rows: 10000, key: Ascending)"#,
            r#"Delete(table: "q", row: Oldest)"#,
            &options,
        ))
    };
    assert!(late_rate("on") > 3.0 * late_rate("off"));
}

#[test]
fn asynchronous_commits_cannot_outrun_the_log_device() {
    let wide = r#"(name: "t", rows: 0, indexes: 0, rows_per_page: 1)"#;
    let options = "--clients 4 --set synchronous_commit=off --set log_mb_per_s=2";
    let desk = run(wide, r#"Insert(table: "t")"#, &format!("{options} --set transactions=0"));
    assert_within("MB/s", tps(&desk) * count(&desk, "wal_bytes") / 1e6, 1.6..=2.2);
    let too_short = run(wide, r#"Insert(table: "t")"#, &format!("{options} --set transactions=50"));
    assert_eq!(too_short.table("results.csv")[0]["settled"], "no");
}

#[test]
fn small_wal_buffers_fill_once_for_each_page() {
    let wide = r#"(name: "t", rows: 0, indexes: 0, rows_per_page: 1)"#;
    let full = |size: &str| {
        let options = format!(
            "--clients 1 --set synchronous_commit=off --set fsync=off --set wal_buffers={size}"
        );
        let desk = run(wide, r#"Insert(table: "t")"#, &options);
        count(&desk, "wal_buffers_full") * 8192.0 / count(&desk, "wal_bytes")
    };
    assert_within("64kB", full("64kB"), 0.85..=1.01);
    assert_eq!(full("-1"), 0.0);
}

#[test]
fn the_wal_writer_prepares_the_buffers_of_a_slow_inserter_however_few_they_are() {
    for size in ["64kB", "128kB", "1MB"] {
        let with = |ns: u32| {
            let options =
                format!("--clients 1 --set wal_buffers={size} --set wal_zero_page_ns={ns}");
            tps(&run(LOG, r#"Insert(table: "log")"#, &options))
        };
        assert_eq!(with(1_000_000), with(1), "{size}");
    }
}

#[test]
fn commit_delay_merges_two_groups_into_one_if_there_are_siblings() {
    let with = |options: &str| {
        tps(&run(LOG, r#"Insert(table: "log")"#, &format!("--set commit_delay=200 {options}")))
    };
    // All eight go with each flush, which the delay and its slack put off by 250 us.
    assert_within(
        "eight clients",
        with("--clients 8 --set commit_siblings=0") * 1.25e-3,
        7.4..=8.1,
    );
    assert!(with("--clients 8 --set commit_delay=0") * 1e-3 < 5.0);
    // Two clients only pay for counting their siblings. The delay would cost them a fifth.
    let alone = with("--clients 2") / with("--clients 2 --set commit_delay=0");
    assert_within("two clients", alone, 0.99..=1.01);
}

#[test]
fn a_limit_on_flushes_is_kept() {
    let desk = run(LOG, r#"Insert(table: "log")"#, "--clients 1 --set log_iops=200");
    assert_within("commits", tps(&desk), 192.0..=208.0);
    assert_within("busy", number(&desk.table("results.csv")[0], "log_device_busy"), 0.95..=1.0);
}

#[test]
fn each_level_of_synchronous_commit_waits_for_one_thing_more() {
    let ms = |level: &str| {
        let options = format!(
            "--clients 1 --set standby=sync --set standby_delay_ms=2 --set synchronous_commit={level}"
        );
        1e3 / tps(&run(LOG, r#"Insert(table: "log")"#, &options))
    };
    let [off, local, written, flushed, applied] =
        ["off", "local", "remote_write", "on", "remote_apply"].map(ms);
    assert_within("the local flush", local - off, 0.95..=1.15);
    assert_within("there and back", written - local, 4.0..=4.15);
    assert_within("the standby's flush", flushed - written, 0.9..=1.15);
    assert_within("its replay", applied - flushed, 0.001..=0.1);
}

#[test]
fn a_standby_overflows_on_one_savepoint_only_under_logical_and_behind_a_long_xid() {
    let reads = |options: &str| {
        let load = "--machine laptop-4 --workload standby-reads --postgres 16 --clients 2 --runs 1";
        let desk = Desk::after(&format!(
            "{load} --set transactions=500 --set long_transaction_xids=400000 {options}"
        ));
        count(&desk, "subtransaction_slru_reads")
    };
    // Each row has ten old versions, spread over 200 pages of which 32 are cached.
    assert_within("logical", reads("--set wal_level=logical"), 8.0..=11.0);
    assert_eq!(reads("--set wal_level=replica"), 0.0);
    assert_eq!(reads("--set wal_level=logical --set long_transaction=snapshot"), 0.0);
}

#[test]
fn notify_ends_group_commit_and_pays_for_each_listener() {
    let with = |options: &str| run(LOG, r#"Insert(table: "log"), Notify"#, options);
    let desk = with("--clients 16");
    assert_within("one commit a flush", tps(&desk), 850.0..=1020.0);
    assert_within("waiters", sessions(&desk, "object"), 14.5..=15.0);
    assert!(tps(&with("--clients 16 --set notify=off")) > 7000.0);
    let us = |listeners: u32| {
        let options = "--clients 1 --set fsync=off --set signal_ns=100000 --set core_speed=1 --set clock_drop=0";
        1e6 / tps(&with(&format!("{options} --set listeners={listeners}")))
    };
    assert_within("ten signals", us(10) - us(0), 980.0..=1100.0);
}

#[test]
fn a_pooler_s_thread_caps_the_messages_and_a_fork_the_connections() {
    let with = |options: &str| {
        tps(&run("", "", &format!("--clients 16 --set core_speed=1 --set clock_drop=0 {options}")))
    };
    let pooled = "--set pooler=pgbouncer --set pooler_message_ns=500000";
    assert_within("one thread", with(pooled), 960.0..=1005.0);
    assert_within("four", with(&format!("{pooled} --set pooler_threads=4")), 3750.0..=4020.0);
    let remote = with(&format!("{pooled} --set pooler_location=remote --set network_us=10000"));
    assert_within("four crossings", remote * 0.041, 14.5..=16.2);
    assert_within("forks", with("--set reconnect=on --set fork_us=1000"), 950.0..=1005.0);
}

#[test]
fn pg_stat_statements_locks_its_table_exclusively_only_for_what_does_not_fit() {
    let exclusive = |texts: u32| {
        let desk = run(
            "",
            "",
            &format!("--clients 2 --set pg_stat_statements=on --set statement_texts={texts}"),
        );
        number(&desk.lock("18", 2, "pg_stat_statements"), "exacq")
    };
    assert_eq!(exclusive(5000), 0.0);
    assert_within("a quarter fits", exclusive(20000), 0.7..=0.81);
}

#[test]
fn explain_names_each_incident_and_offers_its_remedy() {
    let cases = [
        ("--workload notified-insert --set fsync=off", "notify-lock", "--set notify=off"),
        (
            "--workload key-update --set standby=sync --set standby_delay_ms=5",
            "standby",
            "synchronous_commit=local",
        ),
        ("--set reconnect=on", "connecting", "--set pooler=pgbouncer"),
        ("--set pooler=pgbouncer --set pooler_message_ns=50000", "pooler", "pooler_threads=4"),
        (
            "--workload job-queue --set long_transaction_xids=900000",
            "dead-rows",
            "end the long transaction",
        ),
        ("--workload locked-accounts --set side_rate=500 --set fsync=off", "lock-steps", ""),
    ];
    for (options, cause, remedy) in cases {
        let load =
            "--machine broadwell-16 --clients 8 --set log_flush_us=1000 --set transactions=200";
        let (desk, said) = crate::explaining::explained(&format!("{load} {options}"));
        assert!(crate::explaining::blamed(&desk) == cause && said.contains(remedy), "{said}");
        assert!(!said.contains("foreign keys"), "{said}");
    }
}

#[test]
fn what_cannot_run_is_refused_and_what_cannot_act_is_named() {
    let desk = Desk::new();
    let faults = [
        (r#"(name: "t", rows: 1, references: ["u"])"#, r#"Read(table: "t")"#, "unknown table `u`"),
        (
            r#"(name: "t", rows: 1)"#,
            r#"Delete(table: "t", row: Oldest)"#,
            "`key` must be Ascending",
        ),
        (
            r#"(name: "t", rows: 1)"#,
            r#"Read(table: "t", skip_locked: true)"#,
            "`skip_locked` must be",
        ),
        (
            r#"(name: "t", rows: 1, batch_updated: true)"#,
            r#"Update(table: "t")"#,
            "would wait forever",
        ),
        ("", "Pause(ms: -1)", "`ms` must be from 0"),
    ];
    for (table, step, error) in faults {
        let statement = format!("(execute_us: 1, steps: [{step}])");
        desk.write("w.ron", format!(r#"(format: 1, tables: [{table}], transactions: [(name: "x", statements: [{statement}])])"#));
        let outcome = desk.pgcurve("run --workload w.ron");
        assert!(outcome.status == 2 && outcome.stderr.contains(error), "{}", outcome.stderr);
    }
    assert!(desk.pgcurve("run --postgres 8.4 --set standby=sync").stderr.contains("9.0 or later"));
    let said = desk.succeed("run --clients 1 --runs 1 --set pooler_threads=2 --set listeners=1");
    assert!(said.contains("pooler_threads does nothing without pooler=pgbouncer"), "{said}");
    assert!(said.contains("listeners does nothing without a Notify step"), "{said}");
}
