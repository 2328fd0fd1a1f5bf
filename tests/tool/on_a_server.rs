//! `capture` and `import` against a scratch cluster, as a user who has only `pg_monitor`.

mod application;
mod confirming;
mod connecting;
mod privacy;

use std::process::Command;

use crate::{Desk, assert_within, in_repository, program};

const PRELOADED: &str = "-c shared_preload_libraries=pg_stat_statements -c shared_buffers=64MB";
const WATCHER: &str =
    "psql -Xqc 'CREATE EXTENSION pg_stat_statements; CREATE ROLE watcher LOGIN IN ROLE pg_monitor'";
const ONCE_IT_POLLS: &str = "for try in {1..200}; do psql -XAtc \"SELECT 1 FROM pg_stat_activity WHERE usename = 'watcher' AND query LIKE '%clock_timestamp%'\" | grep -q 1 && break; sleep 0.05; done";

/// Runs a shell script beside a cluster, and returns all that it printed.
fn beside_a_cluster(desk: &Desk, options: &str, script: &str) -> String {
    let mut command = Command::new(in_repository("scripts/with_cluster.sh"));
    command.args(["bash", "-c", &format!("exec 2>&1; {script}")]).current_dir(desk.path(""));
    command.env("SERVER_OPTIONS", options).env("PRODUCT", program()).env("HOME", desk.path(""));
    let output = command.output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

/// A shell line that captures for so many seconds, and runs `load` once the watch has begun.
fn capture_during(load: &str, seconds: u32) -> String {
    format!(
        "({ONCE_IT_POLLS}; {load}) >/dev/null & $PRODUCT capture user=watcher --seconds {seconds} --out shop; echo status $?; wait"
    )
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_capture_has_no_secret_and_imports_to_the_load_that_ran() {
    let desk = Desk::new();
    desk.write(
        "setup.sql",
        r#"CREATE TABLE "<b>" (id int PRIMARY KEY, n int); INSERT INTO "<b>" SELECT generate_series(1, 1000), 0;
        CREATE TABLE "=1+1" (id serial, note text DEFAULT 'secret', till int REFERENCES "<b>") PARTITION BY HASH (id);
        CREATE TABLE "x""; DROP TABLE t; --" PARTITION OF "=1+1" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        ALTER ROLE watcher PASSWORD 'secret'; ALTER SYSTEM SET archive_command = 'secret'; SELECT pg_reload_conf(); ANALYZE;"#,
    );
    desk.write("buy.sql", "\\set id random(1, 1000)\nBEGIN;\nUPDATE \"<b>\" SET n = n + 1 WHERE id = :id /* secret */;\n\\sleep 10 ms\nINSERT INTO \"=1+1\" (note) VALUES ('secret');\nEND;\n");
    let script = format!(
        "{WATCHER} -f setup.sql; pgbench -n -f buy.sql -c 3 -R 100 -T 12 >/dev/null & sleep 1
         $PRODUCT capture user=watcher --seconds 10 --out shop; wait; grep -c 'connection authorized: user=watcher' $PGHOST/log"
    );
    let printed = beside_a_cluster(&desk, &format!("{PRELOADED} -c log_connections=on"), &script);
    assert!(printed.contains("Wrote shop") && printed.ends_with("\n1\n"), "{printed}");
    for (name, bytes) in desk.files("shop") {
        let text = String::from_utf8(bytes).unwrap();
        assert!(
            !text.contains("secret") && !text.contains(",=") && !text.contains("pgcurve"),
            "{name}: {text}"
        );
    }
    desk.succeed("import shop --machine milan-2 --out shop.ron");
    desk.succeed("run shop.ron --runs 1 --set transactions=200");
    let variant = &desk.json()["scenario"]["variants"][0];
    assert_within(
        "rate",
        variant["settings"]["rate"].as_str().unwrap().parse().unwrap(),
        75.0..=125.0,
    );
    let statements = &variant["workload"]["transactions"][0]["statements"];
    assert_eq!(statements[0]["steps"][0]["Update"]["table"], "<b>", "{statements}");
    assert_eq!(statements[1]["steps"][0]["Insert"]["table"], "=1+1");
    // The server's sum of idle time lags by up to a second of the ten. A busy host sleeps longer.
    assert_within("the pause", statements[0]["pause_ms"].as_f64().unwrap(), 7.5..=30.0);
    assert_eq!(desk.json()["scenario"]["clients"][0], 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_missing_extension_a_reset_and_a_lost_connection_are_told() {
    let desk = Desk::new();
    let script = [
        format!("$PRODUCT capture --seconds 1 --out shop; echo status $?; {WATCHER}"),
        capture_during("psql -Xqc 'SELECT pg_stat_statements_reset()'", 2),
        capture_during(
            "psql -Xqc \"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'watcher'\"",
            2,
        ),
    ]
    .join("\n");
    let printed = beside_a_cluster(&desk, PRELOADED, &script);
    let parts: Vec<&str> = printed.split_inclusive("status ").collect();
    assert!(
        parts[0].contains("shared_preload_libraries") && parts[1].starts_with('2'),
        "{printed}"
    );
    assert!(parts[1].contains("were reset") && parts[2].starts_with('1'), "{printed}");
    assert!(parts[2].contains("connection was lost") && parts[3].starts_with('1'), "{printed}");
    assert!(!desk.path("shop").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_capture_of_nothing_is_refused_and_leaves_a_good_one_as_it_is() {
    let desk = Desk::new();
    let busy = capture_during("psql -Xqc 'SELECT n FROM t'", 2);
    let script = format!(
        "{WATCHER} -c 'CREATE TABLE t (n int)'; {busy}; cp -R shop good
         $PRODUCT capture user=watcher --seconds 1 --out shop; echo status $?"
    );
    let printed = beside_a_cluster(&desk, PRELOADED, &script);
    assert!(printed.contains("status 0") && printed.ends_with("status 2\n"), "{printed}");
    assert!(printed.contains("no statement ran"), "{printed}");
    assert_eq!(desk.files("shop"), desk.files("good"));
}

#[test]
fn an_out_that_takes_no_files_and_a_missing_psql_are_told_before_any_connection() {
    let desk = Desk::new();
    desk.write("file", "mine");
    for (out, cause) in [("file/shop", "cannot write to"), ("shop", "postgresql-client")] {
        let outcome = desk.pgcurve_after("PATH=/nowhere", &format!("capture --out {out}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
