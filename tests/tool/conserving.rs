//! An import keeps all that the server reported, and reads it as it was meant.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use crate::{Desk, assert_within, number};

const SHORT: &str = "--runs 1 --machine laptop-4 --set transactions=200";

fn desk() -> Desk {
    Desk::with_copy_of("tests/faults/imports")
}

/// What is printed, and the workload on one line.
fn imported(desk: &Desk, input: &str) -> (String, String) {
    let printed = desk.succeed(&format!("import {input} {SHORT} --out x.ron"));
    let text = desk.read("x.workload.ron");
    (printed, text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn statements_get_the_steps_that_the_server_takes() {
    let desk = desk();
    for (input, steps) in [
        (
            "lock-join.csv",
            r#"[Lock(table: "loan", mode: Update), Lock(table: "branch", mode: Update)]"#,
        ),
        ("lock-join.csv", r#"[Lock(table: "reader", mode: Share), Read(table: "loan")]"#),
        ("view", r#"[Read(table: "trip"), Read(table: "bus"), Read(table: "stop")]"#),
        ("queue-batch.csv", r#"Repeat(min: 20, max: 20, steps: [Update(table: "mail""#),
        ("false-pruning", r#"Read(table: "reading", all_partitions: true)"#),
        ("nested-loop.csv", r#"Repeat(min: 4, max: 4, steps: [Insert(table: "guest")])"#),
        ("trigger", r#"[Insert(table: "vote"), Update(table: "tally", among: 1)]"#),
        ("script-scale", r#"Update(table: "till", among: 6)"#),
        ("script-skew.sql", "skew: ("),
        ("cte-shadow.csv", r#"[Update(table: "wallet")]"#),
        ("cut-text.txt", r#"[Insert(table: "watering")]"#),
        ("begin-count.csv", "weight: 100000.0, block: true"),
    ] {
        let (_, workload) = imported(&desk, input);
        assert!(workload.contains(steps), "{input}: {workload}");
    }
}

#[test]
fn a_skewed_key_does_not_skew_the_writes_of_another_script() {
    let desk = Desk::new();
    let (read, write) = ("SELECT v FROM t", "UPDATE t SET v = 1");
    let (even, skewed) = ("random(1, 1000000)", "random_zipfian(1, 1000000, 1.5)");
    let mix = |scripts: [(&str, &str); 2]| {
        for (place, (verb, key)) in scripts.into_iter().enumerate() {
            desk.write(&format!("{place}.sql"), format!("\\set k {key}\n{verb} WHERE id = :k;\n"));
        }
        imported(&desk, "0.sql 1.sql")
    };
    let (printed, workload) = mix([(read, skewed), (write, even)]);
    assert!(!workload.contains("skew") && printed.contains("favour some rows"), "{workload}");
    assert!(mix([(read, even), (write, skewed)]).1.contains("skew"));
    assert!(mix([(read, even), (read, skewed)]).1.contains("skew"));
    let (_, workload) = mix([(write, even), ("UPDATE t SET v = v + 1", skewed)]);
    assert!(workload.contains("skew") && workload.matches("among: ").count() == 1, "{workload}");
}

#[test]
fn a_statement_that_changes_several_rows_meets_no_deadlock() {
    let desk = Desk::with_copy_of("tests/shop");
    let (_, workload) = imported(&desk, ".");
    assert!(workload.contains(r#"[Update(table: "products", sorted: true)]"#), "{workload}");
    let failures = |workload: &str| {
        let file = format!(
            r#"(format: 1, tables: [(name: "t", rows: 6, fixed: true, spare_rows: 100)], transactions: [
                (name: "three", statements: [(steps: [Repeat(min: 3, max: 3, steps: [{workload}])])])])"#
        );
        desk.write("w.ron", file);
        desk.succeed(&format!("run {SHORT} --workload w.ron --clients 8"));
        number(&desk.table("transactions.csv")[0], "failure_percent")
    };
    assert!(failures(r#"Update(table: "t")"#) > 1.0);
    for step in ["Update", "Delete", "Lock"] {
        assert_eq!(failures(&format!(r#"{step}(table: "t", sorted: true)"#)), 0.0, "{step}");
    }
}

#[test]
fn only_a_fixed_key_makes_a_hot_row() {
    let desk = Desk::new();
    for (condition, is_hot) in
        [("id = 7", true), ("name = 'user:k'", false), ("id = owner AND state = 'new'", false)]
    {
        desk.write(
            "s.sql",
            format!("\\set k random(1, 900000)\nUPDATE b SET n = 1 WHERE {condition};"),
        );
        assert_eq!(imported(&desk, "s.sql").1.contains("among: 1)"), is_hot, "{condition}");
    }
}

#[test]
fn each_form_of_the_statistics_gives_the_same_times() {
    let desk = desk();
    for (input, write_us) in [
        ("pg-extras.txt", 800.0),
        ("markdown.md", 800.0),
        ("dashboard-export.json", 800.0),
        ("time-unit.txt", 900.0),
    ] {
        let (_, workload) = imported(&desk, input);
        let times = workload.split("execute_us: ").skip(1);
        let times: Vec<f64> =
            times.map(|it| it.split(',').next().unwrap().parse().unwrap()).collect();
        assert_within(input, times[0] / 400.0, 0.95..=1.0);
        assert_within(input, times[1] / write_us, 0.95..=1.0);
    }
}

#[test]
fn each_form_of_the_settings_is_read_or_named() {
    let desk = desk();
    for input in ["config-alter-system.sql", "config-listing.txt", "config-cloud.conf"] {
        desk.succeed(&format!("run --clients 2 --config {input} {SHORT}"));
        let settings = &desk.json()["scenario"]["variants"][0]["settings"];
        assert_eq!([&settings["shared_buffers"], &settings["max_connections"]], ["3GB", "150"]);
    }
    let refused = desk.pgcurve("run --config config-operator.yml");
    assert!(refused.status == 2 && refused.stderr.contains("YAML"), "{}", refused.stderr);
}

#[test]
fn a_capture_keeps_its_rate_in_a_small_workload() {
    let desk = desk();
    for (input, rate) in [("capture-rate", 199), ("capture-blowup", 203)] {
        let (printed, workload) = imported(&desk, input);
        assert!(printed.contains(&format!(": {rate} transactions a second")), "{printed}");
        assert!(workload.len() < 20_000 && !printed.contains("disagrees"), "{printed}");
    }
    assert!(!imported(&desk, "cached-reads").0.contains("disk_read_us"));
    assert!(imported(&desk, "wait-count").0.contains("31.000"));
    assert!(imported(&desk, "script-function.sql").0.contains("an unknown share"));
}

#[test]
fn the_cpu_time_that_a_capture_has_measured_is_that_of_the_workload() {
    let desk = desk();
    let columns = desk.read("capture-rate/connections.csv");
    let (header, row) = columns.trim().split_once('\n').unwrap();
    // 2 ms for each of its 1,592 transactions.
    desk.write("capture-rate/connections.csv", format!("{header},backend_cpu_time\n{row},3184\n"));
    let (printed, _) = imported(&desk, "capture-rate");
    assert!(printed.contains("  2,000\n"), "{printed}");
}

#[test]
fn a_total_that_is_not_matched_stops_capacity_until_it_is_settled() {
    let desk = desk();
    imported(&desk, "cached-reads");
    let doubted = desk.read("x.ron").replace("same_load:", r#"unmatched: ["9 rows"], same_load:"#);
    desk.write("x.ron", doubted);
    let refused = desk.pgcurve("capacity x.ron --p99 20ms");
    assert!(refused.status == 1 && refused.stdout.contains("`unmatched`"), "{}", refused.stdout);
}

/// For each second: the microseconds of execution, and the updates of each table.
fn totals_of(workload: &Value, rate: f64) -> (f64, BTreeMap<String, f64>) {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let figure = |value: &Value| value.as_f64().unwrap_or(1.0);
    let kinds = list(&workload["transactions"]);
    let weights: f64 =
        kinds.iter().filter(|it| it["clients"].is_null()).map(|it| figure(&it["weight"])).sum();
    let (mut us, mut updates) = (0.0, BTreeMap::new());
    for kind in &kinds {
        let own_rate = kind["rate"].as_f64().unwrap_or(rate * figure(&kind["weight"]) / weights);
        for statement in list(&kind["statements"]) {
            let calls = own_rate * figure(&statement["times"]);
            us += calls * figure(&statement["execute_us"]);
            for table in
                list(&statement["steps"]).iter().filter_map(|it| it["Update"]["table"].as_str())
            {
                *updates.entry(table.to_owned()).or_default() += calls;
            }
        }
    }
    (us, updates)
}

#[test]
fn generated_loads_keep_their_time_and_their_updates() {
    const SECONDS: f64 = 3600.0;
    for seed in 0..4 {
        let mut draws = (0..).map(|number| pgcurve_sim::mix(seed, number));
        let mut below = |bound: u64| (draws.next().unwrap() % bound) as u32;
        let count = 20 << seed;
        let mut csv = "query,calls,total_exec_time,rows\n".to_owned();
        let (mut us, mut updates) = (0.0, BTreeMap::<String, f64>::new());
        for number in 1..=count {
            let (table, calls) = (format!("t{}", below(12)), 400_000 / number + below(97));
            let sql = match below(3) {
                0 => format!("UPDATE {table} SET c{number} = $1 WHERE id = $2"),
                1 => format!("SELECT c{number} FROM {table} WHERE id = $1"),
                _ => format!("SELECT c{number} FROM {table} JOIN u USING (id) WHERE id = $1"),
            };
            let own_us = f64::from(calls) * f64::from(200 + below(400));
            writeln!(csv, "{sql},{calls},{},{calls}", own_us / 1e3).unwrap();
            us += own_us / SECONDS;
            if sql.starts_with("UPDATE") {
                *updates.entry(table).or_default() += f64::from(calls) / SECONDS;
            }
        }
        csv += "SELECT sum(c) FROM t0,70,350000,70\n";
        us += 350e6 / SECONDS;

        let desk = Desk::new();
        desk.write("pss.csv", csv);
        // A workload's times are those of a core alone, so they are less than a shared core reports.
        let (_, text) =
            imported(&desk, &format!("pss.csv --interval {SECONDS} --set threads_per_core=1"));
        assert!(text.len() < 2000 + 500 * count as usize, "{} bytes for {count}", text.len());
        desk.succeed("run x.ron --runs 1 --set transactions=200");
        let variant = &desk.json()["scenario"]["variants"][0];
        let rate = variant["settings"]["rate"].as_str().unwrap().parse().unwrap();
        let (kept_us, kept_updates) = totals_of(&variant["workload"], rate);
        assert_within("time", kept_us / us, 0.9..=1.1);
        let all = |updates: &BTreeMap<String, f64>| updates.values().sum::<f64>();
        assert_within("updates", all(&kept_updates) / all(&updates), 0.9..=1.1);
        // The tail goes to tables that stand for others, and never to one of the server's.
        for (table, rate) in updates {
            assert_within(&table, kept_updates.get(&table).unwrap_or(&0.0) / rate, 0.0..=1.01);
        }
    }
}

#[test]
fn a_run_writes_the_wal_and_visits_the_buffers_that_the_statements_reported() {
    let desk = Desk::new();
    let header = "query,calls,total_exec_time,rows,shared_blks_hit,wal_records,wal_fpi,wal_bytes";
    for (line, records, bytes, buffers) in [
        // With TOAST, and with an image of a page in every other call.
        ("INSERT INTO doc (body) VALUES ($1),1000,200,1000,0,9000,500,10096000", 9.0, 6000.0, None),
        // Twenty rows in one record, as COPY writes them.
        ("INSERT INTO t SELECT * FROM unnest($1),1000,200,20000,0,1500,0,900000", 1.5, 900.0, None),
        (
            "SELECT * FROM a JOIN b USING (id) WHERE k = $1,1000,200,1000,87000,0,0,0",
            0.0,
            0.0,
            Some(87.0),
        ),
        // Writes to tables with many indexes, of which the statistics tell nothing else.
        ("INSERT INTO t VALUES ($1),1000,200,1000,14000,6,0,600", 0.0, 0.0, Some(14.0)),
        ("UPDATE t SET n = $1 WHERE id = $2,1000,200,1000,9000,0,0,0", 0.0, 0.0, Some(9.0)),
    ] {
        desk.write("pss.csv", format!("{header}\n{line}\n"));
        let (printed, _) = imported(&desk, "pss.csv --interval 1 --set full_page_writes=off");
        assert!(!printed.contains("disagrees"), "{printed}");
        desk.succeed("run x.ron --runs 1 --set transactions=1000");
        let point = &desk.json()["points"][0];
        let count = |name: &str| point["counts"][name].as_f64().unwrap();
        if let Some(buffers) = buffers {
            let visits = point["locks"]["BufMappingLock"]["shacq"].as_f64().unwrap();
            assert_within(line, visits / buffers, 0.9..=1.1);
            assert!(printed.contains("buffers"), "{printed}");
        } else {
            // The commit's own record is in no statement's count.
            assert_within(line, (count("wal_records") - 1.0) / records, 0.9..=1.1);
            assert_within(line, count("wal_bytes") / bytes, 0.9..=1.1);
            assert!(printed.contains("WAL bytes"), "{printed}");
        }
    }
}

#[test]
fn a_second_in_an_update_by_key_is_a_wait_and_no_cpu_time() {
    let desk = Desk::new();
    desk.write(
        "pss.csv",
        "query,calls,total_exec_time,rows\nUPDATE t SET n = $1 WHERE id = $2,900,900000,900\n",
    );
    let (printed, workload) = imported(&desk, "pss.csv");
    let execute_us = workload.split("execute_us: ").nth(1).unwrap().split(',').next().unwrap();
    assert!(execute_us.parse::<f64>().unwrap() < 1000.0, "{workload}");
    assert!(workload.contains("Pause(ms: 1000.0)") && printed.contains("pause"), "{workload}");
}

#[test]
fn a_script_gives_a_curve_and_takes_each_branch_as_often_as_pgbench_would() {
    let desk = desk();
    desk.succeed(
        "run --script script-branches.sql --machine laptop-4 --scale 10 --clients 1,4 --runs 1 --set transactions=4000",
    );
    let rows = desk.table("results.csv");
    assert!(number(&rows[1], "tps") > number(&rows[0], "tps"));
    let share = desk.json()["points"][1]["transactions"][1]["share"].as_f64().unwrap();
    assert_within("the share that writes", share, 0.08..=0.12);
}

#[test]
fn a_script_s_scan_takes_as_long_as_the_table_that_init_fills() {
    let desk = Desk::new();
    desk.write("s.sql", "SELECT count(*) FROM t;\n");
    let latency = |rows: u32| {
        desk.write("i.sql", format!("CREATE TABLE t (id int);\nINSERT INTO t SELECT g FROM generate_series(1, {rows}) g;\n"));
        let printed = desk.succeed("run --script s.sql --init i.sql --machine laptop-4 --clients 1 --runs 1 --set transactions=200");
        assert!(printed.contains(&format!("reads all {},000 rows of t", rows / 1000)), "{printed}");
        number(&desk.table("results.csv")[0], "latency_mean_ms")
    };
    assert_within("eight times the rows", latency(800_000) / latency(100_000), 7.0..=8.0);
}

#[test]
fn a_script_s_search_is_a_scan_exactly_if_no_index_of_init_serves_it() {
    let desk = Desk::new();
    let table = "CREATE TABLE t (id int, a int, b int, c int, PRIMARY KEY (id));
        CREATE INDEX ON t (abs(a)); CREATE TABLE u (LIKE t INCLUDING ALL);
        ALTER TABLE t ADD COLUMN d int UNIQUE; CREATE VIEW v AS SELECT id AS k, b FROM t WHERE c > 0;
        INSERT INTO t SELECT g FROM generate_series(1, 100000) g;
        INSERT INTO u SELECT g FROM generate_series(1, 100000) g;";
    desk.write("i.sql", table);
    for (sql, scans) in [
        ("SELECT id FROM t WHERE b = 7", true),
        ("SELECT max(b) FROM t", true),
        ("UPDATE t SET c = 1 WHERE b = 7", true),
        ("SELECT sum(abalance) FROM pgbench_accounts WHERE bid = 1", true),
        ("SELECT count(*) FROM v", true),
        ("SELECT b FROM v WHERE k = 7", false),
        ("SELECT b FROM t WHERE d = 7", false),
        ("SELECT max(id) FROM t", false),
        ("SELECT b FROM t WHERE abs(a) = 7 AND b = 1", false),
        ("SELECT b FROM u WHERE id = 7", false),
        ("SELECT abalance FROM pgbench_accounts WHERE aid = 1", false),
    ] {
        desk.write("s.sql", format!("{sql};\n"));
        desk.succeed("run --script s.sql --init i.sql --machine laptop-4 --scale 1 --clients 1 --runs 1 --set transactions=50 --set fsync=off");
        let latency = number(&desk.table("results.csv")[0], "latency_mean_ms");
        assert_eq!(latency > 1.0, scans, "{sql}: {latency}");
    }
}

#[test]
fn the_calls_tell_how_often_a_branch_on_a_result_was_taken() {
    let desk = Desk::new();
    desk.write(
        "s.sql",
        "\\set k random(1, 9000)\nSELECT n FROM a WHERE id = :k \\gset\n\\if :n > 0\n\
         UPDATE a SET n = 0 WHERE id = :k;\n\\endif\n",
    );
    let reads = "query,calls,total_exec_time,rows\nSELECT n FROM a WHERE id = $1,9000,90,9000\n";
    desk.write("p.csv", format!("{reads}UPDATE a SET n = $1 WHERE id = $2,900,20,900\n"));
    let (printed, workload) = imported(&desk, "s.sql p.csv");
    assert!(
        workload.contains("weight: 900.0") && workload.contains("weight: 8100.0"),
        "{workload}"
    );
    assert!(!printed.contains("always taken"), "{printed}");
    desk.write("p.csv", reads);
    assert!(!imported(&desk, "s.sql p.csv").1.contains("Update("));
    assert!(imported(&desk, "s.sql").0.contains("always taken"));
}

#[test]
fn commits_that_are_reported_late_make_no_loop_of_a_rare_block() {
    let (printed, workload) = imported(&desk(), "capture-late-commits");
    assert!(!workload.contains("times:") && workload.contains("weight: 303.0"), "{printed}");
}

#[test]
fn further_reads_keep_to_a_locked_row_and_take_over_no_other_statement_s_buffers() {
    let desk = Desk::new();
    let header = "query,calls,total_exec_time,rows,shared_blks_hit";
    let block = "BEGIN,1000,1,0,0\nCOMMIT,1000,1,0,0\n\
                 SELECT * FROM acct WHERE id = $1 FOR UPDATE,1000,50,1000,12000\n\
                 UPDATE acct SET n = $1 WHERE id = $2,1000,50,1000,9000\n\
                 SELECT place_order($1),500,50,500,30000";
    desk.write("pss.csv", format!("{header}\n{block}\n"));
    imported(&desk, "pss.csv --interval 1");
    let workload = desk.read("x.workload.ron");
    assert!(workload.contains(r#"Read(table: "acct", row: Same)"#), "{workload}");
    assert!(!workload.contains(r#"Read(table: "acct")"#), "{workload}");
    desk.succeed("run x.ron --runs 1 --set transactions=1500");
    let visits = desk.json()["points"][0]["locks"]["BufMappingLock"]["shacq"].as_f64().unwrap();
    assert_within("buffers", 1500.0 * visits / (21_000.0 + 500.0 * 4.0), 0.9..=1.1);
    assert!(!desk.read("results/mail.txt").contains("Scenario("));
}
