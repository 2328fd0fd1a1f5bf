//! `import` and `--config`, on what psql, pg_dump and pgbench have saved of a small shop.
//!
//! The true values are those that were counted when the files in tests/shop were made.

use serde_json::Value;

use crate::{Desk, assert_within, number};

const SNAPSHOTS: &str = "pg_stat_statements_1.csv pg_stat_statements_2.csv";
const FACTS: &str =
    "pg_stat_database_1.csv pg_stat_database_2.csv schema.sql pg_stat_user_tables_2.csv";
const SHORT: &str = "--runs 1 --set transactions=500";

fn shop() -> Desk {
    Desk::with_copy_of("tests/shop")
}

/// The variant as results.json records it.
fn imported(desk: &Desk, arguments: &str) -> Value {
    desk.succeed(&format!("import {arguments} --machine milan-2 --out shop.ron"));
    desk.succeed(&format!("run shop.ron {SHORT}"));
    desk.json()["scenario"]["variants"][0].clone()
}

fn setting(variant: &Value, key: &str) -> f64 {
    variant["settings"][key].as_str().unwrap().parse().unwrap()
}

/// Each transaction's count and its number of statements, the commonest first.
fn mix(variant: &Value) -> Vec<(u64, usize)> {
    let all = variant["workload"]["transactions"].as_array().unwrap().iter();
    let mut mix: Vec<_> = all
        .map(|it| {
            (it["weight"].as_f64().unwrap() as u64, it["statements"].as_array().unwrap().len())
        })
        .collect();
    mix.sort_by(|a, b| b.cmp(a));
    mix
}

#[test]
fn two_snapshots_give_the_server_s_transactions_and_tables() {
    let variant =
        imported(&shop(), &format!("{SNAPSHOTS} {FACTS} pg_stat_wal_1.csv pg_stat_wal_2.csv"));
    assert_eq!(
        mix(&variant),
        [(5346, 1), (5346, 1), (5346, 1), (796, 1), (796, 1), (759, 5), (744, 2)]
    );
    assert_within("rate", setting(&variant, "rate") / (19_133.0 / 11.483), 0.999..=1.001);
    // A sync took 1.078 ms, and its write comes on top.
    assert_within(
        "flush",
        variant["machine"]["costs"]["log_flush_us"]["value"].as_f64().unwrap(),
        1078.0..=1130.0,
    );
    assert_eq!(variant["settings"]["protocol"], "prepared");
    let tables = variant["workload"]["tables"].as_array().unwrap();
    let table = |name: &str| tables.iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(
        (&table("events")["partitions"], &table("events")["indexes"]),
        (&12.into(), &2.into())
    );
    assert_eq!(table("order_lines")["references"], serde_json::json!(["orders", "products"]));
    let workload = variant["workload"].to_string();
    assert!(
        workload.contains(r#""row":"Oldest""#) && workload.contains(r#""all_partitions":true"#)
    );
}

#[test]
fn commits_are_doubted_only_where_nothing_counts_the_flushes() {
    let desk = shop();
    let doubts = |more: &str| {
        let import = format!("import {SNAPSHOTS} {FACTS} {more} --machine milan-2 --out shop.ron");
        desk.succeed(&import).contains("Nothing counts the flushes")
    };
    assert!(doubts(""));
    assert!(!doubts("pg_stat_wal_1.csv pg_stat_wal_2.csv"));
    assert!(!doubts("--set synchronous_commit=off"));
}

#[test]
fn every_format_and_either_order_give_the_same_mix() {
    let files =
        "pg_stat_statements_2.aligned.txt pg_stat_statements_1.expanded.txt --interval 11.483";
    let variant = imported(&shop(), &format!("{FACTS} {files}"));
    assert_eq!(mix(&variant)[5..], [(759, 5), (744, 2)]);
    assert_within("rate", setting(&variant, "rate"), 1666.0..=1667.0);
}

#[test]
fn scripts_count_as_pgbench_counts_them() {
    let desk = shop();
    let variant = imported(&desk, ".");
    assert_eq!(mix(&variant), [(5346, 3), (796, 2), (759, 5), (744, 2)]);
    assert_within("rate", setting(&variant, "rate"), 764.0..=765.0);
    assert_eq!(variant["postgres"], "15");
    // The page view's insert commits by itself: 6,849 of 7,645 scripts write.
    let xids = number(&desk.lock("15", 2, "XidGenLock"), "exacq");
    assert_within("xids for each script", xids, 0.85..=0.94);
    let report = desk.read("results/report.html");
    assert!(
        report.contains("The check against the real server")
            && report.contains("not taken under the load")
    );
}

#[test]
fn calibrate_counts_a_script_of_several_transactions_as_pgbench_does() {
    let desk = shop();
    let outcome = desk.pgcurve(&format!(
        "calibrate --machine milan-2 --measured pgbench/interval.log --fit core_speed {SHORT} --out fitted.ron"
    ));
    assert!(outcome.stderr.contains("2.50 of the server's transactions"), "{}", outcome.stderr);
    // 764.2 scripts of three statements each, where the workload's transaction has one.
    assert!(desk.read("fitted.ron").contains("tps: 2292.7"), "{}", desk.read("fitted.ron"));
}

#[test]
fn a_reset_and_a_stranger_are_refused_with_their_names() {
    let desk = shop();
    desk.write("a.csv", "now,query,calls,total_time\n2026-01-01 10:00:00+00,SELECT 1,900,5\n");
    desk.write("b.csv", "now,query,calls,total_time\n2026-01-01 10:01:00+00,SELECT 1,20,1\n");
    desk.write("notes.txt", "Dear colleague");
    desk.write("c.csv", "query,calls,total_time\n,900,5\n,20,1\n");
    for (files, cause) in [
        ("a.csv b.csv", "reset between a.csv and b.csv"),
        ("a.csv notes.txt", "notes.txt"),
        ("c.csv", "no statement has its text"),
    ] {
        let outcome = desk.pgcurve(&format!("import {files} --out x.ron"));
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn counters_that_cannot_be_used_are_named() {
    let files = format!("pg_stat_statements_2.csv {FACTS} --machine milan-2 {SHORT}");
    let printed = shop().succeed(&format!("import {files} --out x.ron"));
    assert!(printed.contains("pg_stat_database is not used"), "{printed}");
}

#[test]
fn what_is_not_modelled_is_listed_with_its_share() {
    let desk = Desk::new();
    desk.write("s.csv", "query,calls,total_time\nSELECT * FROM t WHERE id = $1,6000,600\nVACUUM t,1,300\nSELECT ??,10,100\n");
    let printed = desk.succeed("import s.csv --interval 10 --machine milan-2 --out s.ron");
    for part in ["Not modelled: 40.0%", "30.0%, `VACUUM`", "10.0%, `SELECT ??` could not be parsed"]
    {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn a_table_s_name_stays_text() {
    let desk = Desk::new();
    let rows = "\"UPDATE \"\"<b>\"\" SET n = $1\",900,90\n\"SELECT * FROM \"\"=1+1\"\" -- x\n)\",500,50\n\"SELECT * FROM \"\"=1+1\"\"\",700,20\n";
    desk.write("s.csv", format!("query,calls,total_time\n{rows}"));
    desk.succeed("import s.csv --interval 10 --machine milan-2 --out =1+1.ron");
    desk.succeed("capacity =1+1.ron --p99 50ms --set transactions=300");
    assert!(desk.read("results/report.html").contains("UPDATE &#34;&#60;b&#62;"));
    for (name, bytes) in desk.files("results") {
        let text = String::from_utf8_lossy(&bytes);
        assert!(
            !(name.ends_with(".html") || name.ends_with(".svg")) || !text.contains("<b>\""),
            "{name}"
        );
        assert!(!name.ends_with(".csv") || !text.contains(",=") && !text.contains("\n="), "{name}");
    }
}

#[test]
fn times_carry_over_to_a_faster_machine() {
    let desk = Desk::new();
    desk.write("s.csv", "query,calls,total_time\nSELECT * FROM t,1000,5000\n");
    desk.succeed("import s.csv --interval 100 --machine milan-2 --set core_speed=0.5 --set client_location=local --out s.ron");
    let latency_ms = |speed: f64| {
        desk.succeed(&format!("run s.ron {SHORT} --set core_speed={speed}"));
        number(&desk.table("results.csv")[0], "latency_mean_ms")
    };
    assert_within("on its own cores", latency_ms(0.5), 5.0..=5.5);
    assert_within("on cores twice as fast", latency_ms(1.0), 2.5..=2.85);
}

#[test]
fn every_form_of_the_settings_gives_the_server_s_values() {
    let desk = shop();
    for config in [
        "conf/postgresql.conf --config conf/postgresql.auto.conf",
        "show_all.csv",
        "pg_settings.csv",
    ] {
        let printed = desk.succeed(&format!(
            "run --machine milan-2 --clients 1 {SHORT} --postgres 15.18 --config {config}"
        ));
        let variant = &desk.json()["scenario"]["variants"][0];
        let expected = [
            ("shared_buffers", "512MB"),
            ("synchronous_commit", "on"),
            ("checkpoint_timeout", "1800s"),
            ("max_wal_size", "2GB"),
            ("max_locks_per_transaction", "128"),
            ("max_connections", "200"),
            ("huge_pages", "off"),
            ("pg_stat_statements", "on"),
        ];
        for (key, value) in expected {
            assert_eq!(variant["settings"][key], value, "{config}");
        }
        assert_eq!((&variant["name"], &variant["postgres"]), (&"15.18".into(), &"15".into()));
        assert!(
            printed.contains("wal_compression=lz4")
                && printed.contains("other settings do not matter"),
            "{printed}"
        );
    }
}

#[test]
fn what_a_configuration_implies_is_taken_or_named() {
    let desk = Desk::new();
    let tracks_nothing =
        "shared_preload_libraries = 'pg_stat_statements'\npg_stat_statements.track = none";
    for (text, remark, (key, value)) in [
        ("checkpoint_segments = 3", "taken as max_wal_size=144MB", ("max_wal_size", "144MB")),
        ("syncronous_commit = off", "meant for synchronous_commit", ("synchronous_commit", "on")),
        ("debug_io_direct = 'data'", "not modelled: debug_io_direct", ("fsync", "on")),
        ("synchronous_standby_names = 's'", "taken as standby=sync", ("standby", "sync")),
        (tracks_nothing, "max_wal_size=1GB", ("pg_stat_statements", "off")),
    ] {
        desk.write("a.conf", text);
        let printed =
            desk.succeed(&format!("run --machine milan-2 --clients 1 {SHORT} --config a.conf"));
        assert!(printed.contains(remark), "{printed}");
        assert_eq!(desk.json()["scenario"]["variants"][0]["settings"][key], value);
    }
    assert!(desk.pgcurve("run --set work_mem=1GB").stderr.contains("the model does not have"));
}

#[test]
fn a_wrong_configuration_is_refused_at_its_line() {
    let desk = Desk::new();
    for (text, cause) in [
        ("shared_buffers = lots", "a size"),
        ("include 'a.conf'", "in a circle"),
        ("include 'b.conf'", "cannot read"),
    ] {
        desk.write("a.conf", format!("# mine\n{text}\n"));
        let outcome = desk.pgcurve("run --config a.conf");
        assert!(
            outcome.status == 2
                && outcome.stderr.contains(cause)
                && outcome.stderr.contains("a.conf:2"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_begin_that_is_counted_once_for_each_session_does_not_count_the_blocks() {
    let desk = Desk::new();
    desk.write("s.csv", "query,calls,total_exec_time\nBEGIN,14,0\nUPDATE a SET x = $1,259,9\nUPDATE b SET x = $1,259,9\n");
    desk.write("c.csv", "connections,connections_used\n32,32\n");
    desk.succeed("import s.csv c.csv --machine milan-2 --runs 1 --set transactions=50 --out s.ron");
    let workload = desk.read("s.workload.ron");
    assert!(workload.contains("weight: 259") && !workload.contains("times:"), "{workload}");
}

/// A scenario imported from 10,000 reads and some blocks, each idle for 600 us in its three gaps.
fn beside_blocks(blocks: u32) -> Desk {
    let desk = Desk::new();
    let rows = ["BEGIN", "UPDATE a SET x = $1", "UPDATE b SET x = $1", "COMMIT"]
        .map(|sql| format!("{sql},{blocks},1\n"));
    desk.write(
        "s.csv",
        format!("query,calls,total_exec_time\nSELECT * FROM t,10000,100\n{}", rows.concat()),
    );
    desk.write("s0.csv", "query,calls,total_exec_time\nSELECT * FROM t,0,0\n");
    desk.write("w.csv", "state,wait_event_type,wait_event,count,polls\nactive,,,30,1000\n");
    let header = "now,datname,xact_commit,xact_rollback,idle_in_transaction_time";
    desk.write("d1.csv", format!("{header}\n2026-01-01 10:00:00+00,shop,0,0,0\n"));
    let (all, idle_ms) = (10_000 + blocks, 0.6 * f64::from(blocks));
    desk.write("d2.csv", format!("{header}\n2026-01-01 10:00:30+00,shop,{all},0,{idle_ms}\n"));
    desk.succeed(&format!("import s0.csv s.csv d1.csv d2.csv w.csv --machine milan-2 {SHORT} --set client_location=local --out s.ron"));
    desk
}

#[test]
fn the_count_of_commits_tells_a_read_from_the_block_that_follows_it() {
    let workload = beside_blocks(10_000).read("s.workload.ron");
    assert_eq!(workload.matches("weight: 10000").count(), 2, "{workload}");
}

#[test]
fn the_client_s_time_is_fitted_only_where_blocks_are_common() {
    let [rare, common] = [200, 6000].map(|blocks| beside_blocks(blocks).read("s.ron"));
    assert!(!rare.contains("client_us") && common.contains("client_us"), "{rare}{common}");
}
