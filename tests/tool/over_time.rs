//! Scenarios with events, against what can be worked out by hand.

use crate::{Desk, Row, assert_within, number};

fn over_time(workload: &str, scenario: &str) -> (Desk, Vec<Row>) {
    let desk = Desk::new();
    desk.write("w.ron", format!("(format: 1, {workload})"));
    desk.write(
        "s.ron",
        format!(r#"(format: 1, machine: "epyc-96", workload: "w.ron", runs: 1, {scenario})"#),
    );
    desk.succeed("run s.ron --set transactions=1000");
    let rows = desk.table("results.csv");
    (desk, rows)
}

#[test]
fn a_queue_behind_a_held_xmin_slows_as_the_root_of_time_and_then_recovers() {
    let workload = r#"tables: [(name: "q", rows: 100000, key: Ascending)], transactions: [
        (name: "take", statements: [(execute_us: 2, steps: [Delete(table: "q", row: Oldest)])])]"#;
    let scenario = r#"clients: [1], sweep: { elapsed_s: [0, 110, 410, 600] },
        set: { fsync: off, core_speed: 1, clock_drop: 0, dead_entry_ns: 100, page_visit_ns: 0, autovacuum_vacuum_scale_factor: 0 },
        events: [(at_s: 10, set: { long_transaction: "snapshot" }), (at_s: 500, set: { long_transaction: off })]"#;
    let (desk, rows) = over_time(workload, scenario);
    let tps: Vec<f64> = rows.iter().map(|row| number(row, "tps")).collect();
    // After D deletes one takes D times 100 ns, so the rate at t is 1 over the root of 2t times that.
    assert_within("after 100 s", tps[1] * (2.0 * 100.0 * 100e-9_f64).sqrt(), 0.85..=1.1);
    assert_within("after 400 s", tps[2] / tps[1], 0.46..=0.54);
    assert_within("afterwards", tps[3] / tps[0], 0.8..=1.25);
    assert_eq!(desk.read("results/over_time.svg").matches("Seconds, with 1 client").count(), 3);
    desk.succeed("run s.ron --set elapsed_s=110 --set transactions=1000");
    assert_eq!(desk.table("results.csv")[0]["tps"], rows[1]["tps"]);
    assert!(!desk.path("results/over_time.svg").exists());
}

#[test]
fn arrivals_beyond_the_capacity_pile_up_and_drain() {
    let workload = r#"tables: [], transactions: [(name: "t", statements: [(execute_us: 1, steps: [Pause(ms: 10)])])]"#;
    let scenario = "clients: [1], set: { rate: 50, deep_idle_exit_us: 0 },
        events: [(at_s: 60, set: { rate: 200 }), (at_s: 90, set: { rate: 50 })]";
    let (_, rows) = over_time(workload, scenario);
    let at = |seconds: &str, column: &str| {
        number(rows.iter().find(|row| row["swept_value"] == seconds).unwrap(), column)
    };
    // 3,000 are late after the spike, and came in its last 15 s. They go at 50 a second.
    for calm in ["30", "59", "180", "210", "240", "270", "300"] {
        assert!(at(calm, "latency_mean_ms") < 30.0, "{calm}");
        assert!(at(calm, "range_high") < 55.0, "{calm}");
    }
    assert_within("draining", at("120", "tps"), 98.0..=100.0);
    // The run's own 12 seconds add to the first, and take from the second.
    assert_within("seconds late", at("90", "latency_mean_ms") / 1e3, 15.0..=30.0);
    assert_within("seconds late halfway", at("120", "latency_mean_ms") / 1e3, 20.0..=33.0);
}

#[test]
fn an_event_that_cannot_be_is_refused_at_its_place() {
    let desk = Desk::new();
    for (event, error) in [
        ("(at_s: 5, set: { core_speed: 2 })", "an event cannot change `core_speed`"),
        ("(at_s: 5, set: { rate: 2 }), (at_s: 5, set: { rate: 3 })", "two events set `rate`"),
        ("(at_s: -5, set: { rate: 2 })", "at_s"),
        ("(at_s: 5, set: { long_transaction: \"xdi\" })", "`xid`"),
    ] {
        desk.write("s.ron", format!("(format: 1,\nevents: [{event}])"));
        let outcome = desk.pgcurve("run s.ron");
        assert!(outcome.status == 2 && outcome.stderr.contains(error), "{}", outcome.stderr);
        assert!(outcome.stderr.contains("s.ron:2"), "{}", outcome.stderr);
    }
}
