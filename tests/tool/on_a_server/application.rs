//! What a capture learns of the application: its settings, its tables, and all of its calls.

use serde_json::Value;

use super::{PRELOADED, WATCHER, beside_a_cluster, capture_during};
use crate::{Desk, assert_within, number, rows};

const APPLICATION: &str = "CREATE ROLE app LOGIN SUPERUSER;
    CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 1000), 0;";

/// The import's report, and the variant as results.json records it.
fn imported(desk: &Desk, options: &str, load: &str, seconds: u32) -> (String, Value) {
    let script = format!("{WATCHER} -f setup.sql\n{}", capture_during(load, seconds));
    let printed = beside_a_cluster(desk, &format!("{PRELOADED} {options}"), &script);
    assert!(printed.ends_with("status 0\n"), "{printed}");
    let report = desk.succeed("import shop --machine milan-2 --runs 1 --out shop.ron");
    desk.succeed("run shop.ron --set transactions=50");
    (report, desk.json()["scenario"]["variants"][0].clone())
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_application_s_isolation_durability_and_tables_are_kept() {
    let desk = Desk::new();
    desk.write(
        "setup.sql",
        format!(
            "{APPLICATION} CREATE UNLOGGED TABLE scratch (n int); ALTER ROLE app SET synchronous_commit = off;
             ALTER ROLE watcher SET plan_cache_mode = force_custom_plan;"
        ),
    );
    desk.write(
        "load.sql",
        "BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; UPDATE t SET n = 1 WHERE id = 7;\n\
         COPY scratch FROM STDIN;\n1\n\\.\nCOMMIT;\n"
            .repeat(200),
    );
    let (_, variant) = imported(&desk, "", "psql -Xq -U app -f load.sql", 3);
    let settings = ["isolation", "synchronous_commit", "plan_cache_mode"];
    assert_eq!(settings.map(|key| &variant["settings"][key]), ["serializable", "off", "auto"]);
    let tables = variant["workload"]["tables"].as_array().unwrap();
    let is_unlogged =
        |name: &str| tables.iter().find(|it| it["name"] == name).unwrap()["logged"] == false;
    assert!(is_unlogged("scratch") && !is_unlogged("t"), "{tables:?}");
    assert!(desk.read("shop.workload.ron").contains(r#"Insert(table: "scratch""#));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_that_pg_stat_statements_has_evicted_are_counted() {
    let desk = Desk::new();
    desk.write("setup.sql", APPLICATION);
    let select =
        |columns: usize| format!("SELECT {}n FROM t WHERE id = 1;\n", "n, ".repeat(columns));
    desk.write("load.sql", (0..1500).map(|call| select(call % 300)).collect::<String>());
    let (report, variant) =
        imported(&desk, "-c pg_stat_statements.max=100", "psql -Xq -U app -f load.sql", 4);
    assert!(report.contains("evicted") && !report.contains("Not modelled: 0.0%"), "{report}");
    let transactions = variant["workload"]["transactions"].as_array().unwrap();
    let count: f64 = transactions.iter().map(|it| it["weight"].as_f64().unwrap()).sum();
    // The server reports its commits up to a second late, and the capture's own are among them.
    assert_within("transactions", count, 1350.0..=1800.0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_client_on_the_server_s_own_cpus_is_charged_for_them() {
    let desk = Desk::new();
    desk.write("setup.sql", APPLICATION);
    // Each `\set` costs pgbench CPU time, which the server never sees.
    let sums = "\\set id random(1, 1000) + 0 * random_gaussian(1, 9, 2)\n".repeat(2000);
    desk.write("load.sql", sums + "SELECT n FROM t WHERE id = :id;\n");
    let load =
        "TIMEFORMAT='%U %S'; { time pgbench -n -U app -f load.sql -R 200 -T 6 >report; } 2>times";
    // This one works in short bursts as a client does, but has no connection.
    let other = "timeout 6 bash -c 'while :; do for n in {1..2000}; do :; done; read -t 0.002 <> <(:); done'";
    let (_, variant) = imported(&desk, "", &format!("({other} &); {load}"), 4);
    let cpu_s: f64 =
        desk.read("times").split_whitespace().map(|it| it.parse::<f64>().unwrap()).sum();
    let client_us: f64 = variant["settings"]["client_us"].as_str().unwrap().parse().unwrap();
    let speed = variant["machine"]["costs"]["core_speed"]["value"].as_f64().unwrap();
    let seen_ms = number(&rows(desk.path("shop/connections.csv"))[0], "client_cpu_time");
    let calls = variant["workload"]["transactions"][0]["weight"].as_f64().unwrap();
    // Only the watched calls are compared, because the host's pace changes from second to second.
    // The simulated client has a second thread beside it.
    assert_within(
        "the share that is charged",
        client_us / speed * calls / (seen_ms * 1e3),
        0.7..=1.1,
    );
    assert_within("the share that was seen", seen_ms / (cpu_s * 1e3), 0.4..=1.0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_a_connection_s_options_hide_shows_in_the_flushes_and_the_rollbacks() {
    let desk = Desk::new();
    desk.write("setup.sql", APPLICATION);
    desk.write(
        "load.sql",
        "BEGIN;\nSELECT n FROM t WHERE id = 2;\nSELECT max(n) FROM t WHERE id = 3;\n\\! sleep 0.005\n\
         UPDATE t SET n = n + 1 WHERE id = 1;\nDELETE FROM t WHERE id = 0;\nEND;\n"
            .repeat(5000),
    );
    let options = "-c synchronous_commit=off -c default_transaction_isolation=serializable";
    // Before release 15, pgbench gives up at the first failure to serialize.
    let client = format!("PGOPTIONS='{options}' timeout 5 psql -Xq -U app -f load.sql 2>/dev/null");
    let load = format!("{client} & {client}; wait");
    let (report, variant) = imported(&desk, "", &load, 4);
    if ["PostgreSQL 12 ", "PostgreSQL 13 "].iter().any(|release| report.starts_with(release)) {
        assert!(report.contains("Nothing counts the flushes"), "{report}");
    } else {
        assert_eq!(variant["settings"]["synchronous_commit"], "off", "{report}");
    }
    assert!(report.contains("transactions roll back"), "{report}");
    let heaviest = &variant["workload"]["transactions"][0];
    assert_eq!(heaviest["statements"].as_array().unwrap().len(), 4, "{report}");
}
