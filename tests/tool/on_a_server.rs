//! `capture` and `import` against a scratch cluster, as a user who has only `pg_monitor`.

use std::process::Command;

use crate::{Desk, assert_within, in_repository, program};

const PRELOADED: &str = "-c shared_preload_libraries=pg_stat_statements -c shared_buffers=64MB";
const WATCHER: &str =
    "psql -Xqc 'CREATE EXTENSION pg_stat_statements; CREATE ROLE watcher LOGIN IN ROLE pg_monitor'";

/// Runs a shell script beside a cluster, and returns all that it printed.
fn beside_a_cluster(desk: &Desk, options: &str, script: &str) -> String {
    let mut command = Command::new(in_repository("scripts/with_cluster.sh"));
    command.args(["bash", "-c", &format!("exec 2>&1; {script}")]).current_dir(desk.path(""));
    command.env("SERVER_OPTIONS", options).env("PRODUCT", program()).env("HOME", desk.path(""));
    let output = command.output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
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
        "{WATCHER} -f setup.sql; pgbench -n -f buy.sql -c 3 -R 100 -T 6 >/dev/null & sleep 1
         $PRODUCT capture user=watcher --seconds 4 --out shop; wait; grep -c 'connection authorized: user=watcher' $PGHOST/log"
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
    // On average one session sleeps, so nearly every poll sees the pause. A busy host sleeps longer.
    assert_within("the pause", statements[0]["pause_ms"].as_f64().unwrap(), 7.5..=30.0);
    assert_eq!(desk.json()["scenario"]["clients"][0], 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_missing_extension_a_reset_and_a_lost_connection_are_told() {
    let desk = Desk::new();
    let capture = "$PRODUCT capture user=watcher --seconds 2 --out shop; echo status $?";
    let once_it_polls = "until psql -XAtc \"SELECT 1 FROM pg_stat_activity WHERE usename = 'watcher' AND query LIKE '%clock_timestamp%'\" | grep -q 1; do sleep 0.05; done";
    let script = format!(
        "$PRODUCT capture --seconds 1 --out shop; echo status $?; {WATCHER}
         ({once_it_polls}; psql -Xqc 'SELECT pg_stat_statements_reset()' >/dev/null) & {capture}; wait
         ({once_it_polls}; psql -Xqc \"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'watcher'\" >/dev/null) & {capture}; wait"
    );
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
fn tls_is_verified_and_the_password_file_is_read() {
    let desk = Desk::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let script = format!(
        r#"export PGPORT={port}; {WATCHER} -c "SET password_encryption = 'scram-sha-256'" -c "ALTER ROLE watcher PASSWORD 'a:b'"
        certify() {{ openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout "$1.key" -out "$1.crt" 2>/dev/null; }}
        certify $PGDATA/server; certify other; chown --reference $PGDATA $PGDATA/server.*
        printf 'local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n' > $PGDATA/pg_hba.conf
        psql -Xq -c 'ALTER SYSTEM SET ssl = on' -c 'SELECT pg_reload_conf()' >/dev/null; sleep 0.5
        (umask 077; echo '*:{port}:*:watcher:a\:b' > .pgpass)
        try() {{ $PRODUCT capture "$1" --seconds 1 --out shop >/dev/null 2>>errors; printf $?; }}
        try "postgresql://watcher@localhost/postgres?sslmode=verify-full&sslrootcert=$PGDATA/server.crt"
        try "host=127.0.0.1 user=watcher"
        try "host=127.0.0.1 user=watcher sslmode=verify-full sslrootcert=$PGDATA/server.crt"
        try "host=localhost user=watcher sslmode=verify-ca sslrootcert=other.crt"
        PGPASSWORD=wrong try "host=localhost user=watcher""#
    );
    let printed = beside_a_cluster(
        &desk,
        &format!("{PRELOADED} -c listen_addresses=127.0.0.1 -c port={port}"),
        &script,
    );
    assert_eq!(printed, "00111", "{}", desk.read("errors"));
}
