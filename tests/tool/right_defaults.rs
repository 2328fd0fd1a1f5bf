//! Ordinary commands with default settings give the figure that was asked for, or none.

use crate::{Desk, assert_within, number};

const SHORT: &str = "--runs 1 --set transactions=200";

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn bases(desk: &Desk) -> Vec<String> {
    let pairs = desk.table("comparison.csv").into_iter();
    pairs.map(|row| format!("{} against {}", row["variant"], row["base"])).collect()
}

#[test]
fn each_variant_is_compared_with_the_base_on_its_own_machine() {
    let desk = Desk::new();
    let run = |options: &str| {
        desk.succeed(&format!("run {options} --clients 1 {SHORT}"));
        bases(&desk)
    };
    let patched = r#"(name: "patched", set: { cpu_factor: 2 })"#;
    desk.write("two.ron", format!(r#"(format: 1, variants: [(name: "master"), {patched}])"#));
    assert_eq!(
        run("two.ron --machine milan-2,laptop-4"),
        [
            "milan-2 patched against milan-2 master",
            "laptop-4 master against milan-2 master",
            "laptop-4 patched against laptop-4 master"
        ]
    );
    assert_eq!(
        run("--postgres 13,14 --machine milan-2,laptop-4")[2],
        "laptop-4 14 against laptop-4 13"
    );
    assert!(
        run("two.ron --machine milan-2,laptop-4 --sweep scale=1,2")
            .contains(&"laptop-4 patched scale=2 against laptop-4 master scale=2".to_owned())
    );
    desk.write(
        "own.ron",
        r#"(format: 1, machine: "laptop-4", variants: [(name: "a", machine: "milan-2"), (name: "b"), (name: "c", postgres: "13")])"#,
    );
    assert_eq!(run("own.ron"), ["b against a", "c against b"]);
}

#[test]
fn transactions_that_fail_are_no_part_of_a_capacity() {
    let desk = Desk::new();
    let printed = desk.succeed(
        "capacity --machine m6i.large --workload tpcb-like --scale 1 --isolation serializable --clients 8 --p99 50ms --set transactions=1000",
    );
    let (rate, done) = (number(&desk.table("capacity.csv")[0], "rate"), desk.tps("18", 8));
    // The rate of 1,000 random arrivals is known to about 6%.
    assert_within("the capacity over what was done", rate / done, 0.9..=1.1);
    assert!(number(&desk.table("transactions.csv")[0], "failure_percent") > 25.0);
    assert!(words(&printed).contains("end in a deadlock or a serialization failure"), "{printed}");
}

#[test]
fn a_configuration_means_postgresql_s_defaults_for_what_it_leaves_out() {
    let desk = Desk::new();
    desk.write("a.conf", "work_mem = 4MB\n");
    desk.write("comments.conf", "#shared_buffers = 128MB\n");
    desk.write("s.ron", r#"(format: 1, set: { max_wal_size: "2GB" })"#);
    let run = |options: &str| {
        let printed = desk.succeed(&format!("run --machine milan-2 --clients 1 {SHORT} {options}"));
        let settings = desk.json()["scenario"]["variants"][0]["settings"].clone();
        let values = ["shared_buffers", "max_wal_size"].map(|key| settings[key].as_str().unwrap());
        let note = printed.lines().find(|line| line.contains("leaves out")).unwrap_or_default();
        (values.join(" "), note.rsplit(": ").next().unwrap().to_owned())
    };
    for (options, values, noted) in [
        ("--config a.conf", "128MB 1GB", "shared_buffers=128MB, max_wal_size=1GB."),
        ("--config comments.conf", "128MB 1GB", "shared_buffers=128MB, max_wal_size=1GB."),
        (
            "--config a.conf --postgres 9.4",
            "128MB 144MB",
            "shared_buffers=128MB, max_wal_size=144MB.",
        ),
        ("--config a.conf --set shared_buffers=1GB", "1GB 1GB", "max_wal_size=1GB."),
        ("--config a.conf s.ron --set shared_buffers=1GB", "1GB 2GB", ""),
    ] {
        assert_eq!(run(options), (values.to_owned(), noted.to_owned()), "{options}");
    }
}

#[test]
fn without_a_configuration_a_result_states_its_buffers_and_its_wal_size() {
    let desk = Desk::new();
    for command in
        ["run", "capacity --p99 1s", "map --workload select-only --patch cpu_factor=2 --runs 5"]
    {
        let printed =
            desk.succeed(&format!("{command} --machine milan-2 --clients 1 --set transactions=50"));
        assert!(words(&printed).contains("shared_buffers=32GB, max_wal_size=1TB"), "{printed}");
    }
}

#[test]
fn a_map_runs_flat_out_whatever_pace_the_scenario_sets() {
    let desk = Desk::new();
    let gain = |pace: &str, workload_s_own: &str, think_s: u32| {
        desk.write(
            "w.ron",
            format!(
                r#"(format: 1, {workload_s_own} tables: [],
            transactions: [(name: "t", think_s: {think_s}, statements: [(execute_us: 1000)])])"#
            ),
        );
        desk.write("s.ron", format!("(format: 1, set: {{ {pace} }})"));
        let printed = desk.succeed(
            "map s.ron --workload w.ron --machine milan-2 --clients 1 --quick --set transactions=100 --patch cpu_factor=3",
        );
        assert!(words(&printed).contains("a map runs flat out"), "{printed}");
        number(&desk.table("map.csv")[0], "gain_percent")
    };
    for gain in [gain("rate: 10", "", 0), gain("", "rate: 10,", 0), gain("", "", 1)] {
        assert_within("three times the CPU time", gain, -67.0..=-64.0);
    }
    assert_eq!(desk.pgcurve("map --patch rate=5").status, 2);
}

#[test]
fn an_extra_s_uses_are_spread_so_that_each_moves_its_line() {
    let desk = Desk::new();
    desk.write(
        "s.ron",
        r#"(format: 1, extras: [(name: "hits", kind: Counter, per_statement: 4)])"#,
    );
    desk.succeed("run s.ron --machine westmere-64 --clients 128 --runs 1 --set transactions=4000");
    let lines = desk.table("lines.csv");
    let line = lines.iter().find(|line| line["fields"] == "hits").unwrap();
    assert_within("transfers", number(line, "transfers"), 3.5..=4.05);
}

#[test]
fn explain_lists_only_remedies_that_help() {
    let desk = Desk::new();
    let advice = |options: &str| {
        desk.succeed(&format!(
            "explain --machine milan-2 --runs 1 --set transactions=400 {options}"
        ));
        desk.json()["explanations"][0].clone()
    };
    for newer in ["master", "2025-12-01"] {
        let why = advice(&format!("--postgres {newer} --clients 2"));
        let trials = why["advice"].as_array().unwrap();
        assert!(!trials.is_empty() && trials.iter().all(|it| it["gain"].as_f64().unwrap() >= 0.05));
        assert!(!why.to_string().contains("upgrade"), "{why}");
    }
    let why = advice("--workload key-update --clients 8 --set rate=1500 --set log_flush_us=1000");
    let (trials, before) = (why["advice"].as_array().unwrap(), why["pace"]["mean_ms"].as_f64());
    assert!(
        !trials.is_empty() && trials.iter().all(|it| it["latency_ms"].as_f64() < before),
        "{why}"
    );
}

#[test]
fn a_backlog_that_grows_for_ever_has_no_latency() {
    let desk = Desk::new();
    let printed = desk
        .succeed(&format!("run --machine milan-2 --clients 1 {SHORT} --sweep rate=100,1000000"));
    let latency = |row: &crate::Row| number(row, "latency_p99_ms");
    let rows = desk.table("results.csv");
    assert!(latency(&rows[0]) < 1.0 && latency(&rows[1]) == f64::INFINITY, "{printed}");
    assert!(desk.json()["points"][1]["latency"]["p99_ms"].is_null());
}

#[test]
fn variants_that_both_keep_up_are_not_said_to_be_as_fast() {
    let run = |rate: u32| {
        Desk::new().succeed(&format!(
            "run --machine milan-2 --clients 1 {SHORT} --set rate={rate} --sweep cpu_factor=1,3"
        ))
    };
    assert!(run(100).contains("however fast they are") && !run(0).contains("however fast"));
}

#[test]
fn the_capacity_of_a_scenario_over_time_is_that_of_its_worst_moment() {
    let desk = Desk::new();
    let rate = |events: &str| {
        desk.write("s.ron", format!("(format: 1, events: [{events}])"));
        desk.succeed(
            "capacity s.ron --machine milan-2 --clients 2 --p99 1s --set transactions=300",
        );
        let rows = desk.table("capacity.csv");
        assert_eq!(rows.len(), 1);
        number(&rows[0], "rate")
    };
    let steady = rate("(at_s: 1, set: { rate: 5 })");
    let slowed = rate("(at_s: 1, set: { cpu_factor: 20 }), (at_s: 3, set: { cpu_factor: 1 })");
    assert!(slowed < steady / 5.0, "{slowed} {steady}");
}

#[test]
fn a_capacity_says_when_nothing_was_compared_and_is_refused_where_the_server_refutes_it() {
    let desk = Desk::new();
    let capacity = |observed: &str| {
        let load = r#"machine: "milan-2", clients: [2], set: { rate: 1000, transactions: 300 }"#;
        desk.write("s.ron", format!("(format: 1, {load}, observed: (rate: 1000, {observed}))"));
        desk.pgcurve("capacity s.ron --p99 1s --set transactions=300")
    };
    let queued = r#"waits: { "Lock:transactionid": 1.5 }"#;
    let refused = capacity(queued);
    assert!(refused.status == 1 && refused.stderr.contains("no capacity is given"));
    assert!(refused.stdout.contains("Lock:transactionid") && !desk.path("results").exists());

    let unsampled = capacity("");
    assert!(unsampled.status == 0 && words(&unsampled.stdout).contains("Nothing was compared"));
    assert!(!unsampled.stdout.contains("unlike"));
    let slow = r#"machine: "milan-2", clients: [2], set: { rate: 1000, cpu_factor: 900 }"#;
    desk.write("slow.ron", format!("(format: 1, {slow}, observed: (rate: 1000))"));
    let mended = |set: &str| {
        desk.pgcurve(&format!("capacity slow.ron --p99 1s --set transactions=300 {set}")).status
    };
    assert_eq!([mended("--set rate=1"), mended("--set cpu_factor=1")], [1, 0]);
    // Two polls tell nothing.
    assert_eq!(capacity(&format!("polls: 2, {queued}")).status, 0);
}

#[test]
fn an_import_has_postgresql_s_defaults_for_what_its_configuration_leaves_out() {
    let desk = Desk::new();
    desk.write("a.conf", "shared_buffers = 1GB\n");
    desk.write("s.csv", "query,calls,total_exec_time\nUPDATE carts SET a = $1,9,1\n");
    desk.succeed(&format!("import s.csv --config a.conf --machine milan-2 {SHORT} --out s.ron"));
    let written = desk.read("s.ron");
    assert!(written.contains(r#"shared_buffers: "1GB" /* the server's setting */"#), "{written}");
    assert!(written.contains(r#"max_wal_size: "1GB" /* PostgreSQL's default */"#), "{written}");
}

#[test]
fn a_guessed_flush_time_behind_a_hot_row_is_named_and_its_range_holds_a_faster_disk() {
    let desk = Desk::new();
    let run = |more: &str| {
        let load = "--machine m6i.large --workload tpcb-like --scale 1 --clients 8";
        let printed = desk.succeed(&format!("run {load} {SHORT} {more}"));
        (printed.contains("Guess: the flush time"), desk.row("results.csv", "18", 8))
    };
    let ((is_named, guessed), (_, given)) = (run(""), run("--set log_flush_us=400"));
    assert!(is_named && number(&given, "tps") < number(&guessed, "range_high"));
}

#[test]
fn a_guessed_flush_time_widens_the_gain_of_a_variant_that_does_not_wait_for_it() {
    let desk = Desk::new();
    let gain = |more: &str| {
        let load = "--machine laptop-4 --workload tpcb-like --scale 1 --clients 2";
        desk.succeed(&format!("run {load} --patch synchronous_commit=off {SHORT} {more}"));
        desk.json()["comparisons"][0]["gains"][0].clone()
    };
    let guessed = gain("");
    let [low, high] = [0, 1].map(|end| guessed["range"][end].as_f64().unwrap());
    for flush_us in [400, 2500] {
        let given = gain(&format!("--set log_flush_us={flush_us}"))["gain"].as_f64().unwrap();
        assert!((low..high).contains(&given), "{given} at {flush_us}: {guessed}");
    }
}

#[test]
fn given_limits_that_cannot_hold_are_refused_or_named() {
    let desk = Desk::new();
    desk.write("a.conf", "max_connections = 100\nshared_buffers = 128GB\n");
    let run = |more: &str| desk.pgcurve(&format!("run --machine m6i.large {SHORT} {more}"));
    let printed = words(&run("--config a.conf --clients 1 --idle 200").stdout);
    assert!(printed.contains("raised from 100 to 201") && printed.contains("is cut to"));
    assert!(!printed.contains("max_wal_size does nothing"), "{printed}");
    for too_much in [
        "--clients 1 --set shared_buffers=128GB",
        "--clients 1 --idle 3000 --scale 10 --set shared_buffers=6GB --set huge_pages=on",
    ] {
        assert!(run(too_much).stderr.contains("would not fit"), "{too_much}");
    }
}
