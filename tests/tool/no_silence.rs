//! Impossible figures are flagged, and options that cannot act say so.

use crate::{Desk, assert_within, number};

const SHORT: &str = "--runs 1 --set transactions=100";

#[test]
fn a_run_too_short_for_its_clients_is_measured_again() {
    let desk = Desk::new();
    let crowd = "run --machine milan-2 --clients 200 --runs 1 --set";
    let printed = desk.succeed(&format!("{crowd} transactions=100"));
    assert!(printed.contains("was measured again"), "{printed}");
    let mended = desk.tps("18", 200);
    assert!(!desk.succeed(&format!("{crowd} transactions=12000")).contains("was measured again"));
    assert_within("the short run over a long one", mended / desk.tps("18", 200), 0.85..=1.15);
}

#[test]
fn a_run_that_breaks_a_law_is_not_settled_and_names_it() {
    let desk = Desk::new();
    let printed = desk.succeed(&format!("run --machine milan-2 --workload tpcb-like --clients 2 {SHORT} --set synchronous_commit=off --set log_mb_per_s=0.01"));
    assert!(
        desk.table("results.csv")[0]["settled"] == "no"
            && printed.contains("not to be believed: it makes more WAL"),
        "{printed}"
    );
}

#[test]
fn a_run_whose_transactions_take_endless_steps_is_ended_early() {
    let desk = Desk::new();
    let printed = desk.succeed(&format!(
        "run --machine milan-2 --workload tpcb-like --clients 8 {SHORT} --set message_us=1e7"
    ));
    assert!(printed.contains("was ended early"), "{printed}");
    assert!(desk.json()["points"][0]["runs"][0]["transactions"].as_u64().unwrap() < 100);
}

#[test]
fn no_more_wal_is_made_than_the_device_can_write() {
    let desk = Desk::after(
        "--machine laptop-4 --workload tpcb-like --clients 4 --runs 1 --set synchronous_commit=off --set log_mb_per_s=0.01 --set wal_buffers=256kB",
    );
    let bytes =
        desk.table("counts.csv").into_iter().find(|row| row["counter"] == "wal_bytes").unwrap();
    assert_within(
        "bytes a second",
        desk.tps("18", 4) * number(&bytes, "per_transaction"),
        0.0..=11_000.0,
    );
}

#[test]
fn transactions_that_fail_are_named_and_are_not_taken_for_a_backlog() {
    let printed = Desk::new().succeed("run --machine laptop-4 --clients 4 --workload tpcb-like --scale 1 --isolation serializable --runs 1 --set transactions=1000 --set rate=400");
    assert!(printed.contains("Failures:") && !printed.contains("Rate not held"), "{printed}");
}

#[test]
fn shared_buffers_invent_no_memory() {
    let run = |options: &str| {
        let desk = Desk::new();
        let printed = desk.succeed(&format!(
            "run --machine sata-raid-4 --scale 1000 --clients 16 --runs 1 {options}"
        ));
        (desk.tps("18", 16), printed.contains("shared_buffers is cut"))
    };
    let [(by_default, is_noted), (fitting, is_noted_too)] =
        ["", "--set shared_buffers=3GB"].map(run);
    assert_within("the default over 3GB", by_default / fitting, 0.8..=1.25);
    assert!(is_noted && !is_noted_too);
}

#[test]
fn costs_that_outlast_a_time_slice_still_end() {
    for costs in [
        "working_set_kb=1000000",
        "page_walk_ns=100000",
        "time_slice_ms=0.01 --set tick_ms=0.01 --set switch_ns=20000",
    ] {
        let outcome = Desk::new().pgcurve_after(
            "ulimit -t 60",
            &format!("run --machine milan-2 --clients 12 {SHORT} --set {costs}"),
        );
        assert!(
            outcome.status == 0 || outcome.status == 1 && outcome.stderr.contains("livelock"),
            "{costs}: {}",
            outcome.stderr
        );
    }
}

#[test]
fn a_setting_that_cannot_act_says_so() {
    for (options, note) in [
        ("--sweep network_us=1,1000", "network_us does nothing without client_location=remote"),
        (
            "--set commit_delay=10 --set wal_buffers=1MB",
            "do nothing without a workload that writes",
        ),
        ("--set pinned_backends=on", "several NUMA nodes"),
        ("--sweep ssi_record_ns=10,1000", "ssi_record_ns changed no step"),
        ("--set scale=9 --sweep scale=1,2", "the sweep replaces scale=9"),
        ("--scale 5 --set scale=7", "scale is given twice, and 7 replaces 5"),
        (
            "--set pooler=pgbouncer --set pooler_threads=4 --set pool_size=1",
            "pooler_threads is cut to 1",
        ),
        (
            "--workload tpcb-like --set fsync=off --set log_mb_per_s=1",
            "log_mb_per_s does nothing without fsync=on",
        ),
        ("--set max_connections=1", "max_connections is raised from 1 to 2"),
        (
            "--set client_location=remote --set client_transport=tcp",
            "client_transport does nothing",
        ),
        ("--postgres 13,14", "Better plans and faster I/O are left out"),
    ] {
        let printed =
            Desk::new().succeed(&format!("run --machine milan-2 --clients 2 {SHORT} {options}"));
        assert!(printed.contains(note), "{printed}");
    }
    assert!(
        !Desk::new()
            .succeed(&format!("run --machine milan-2 --clients 2 {SHORT} --sweep cpu_factor=1,2"))
            .contains("Note:")
    );
}

#[test]
fn a_setting_that_acts_somewhere_is_not_said_to_act_nowhere() {
    let desk = Desk::new();
    let patch = "ssi_record_ns: 900, ssi_private_ns: 900";
    desk.write("s.ron", format!(r#"(format: 1, set: {{ commit_delay: 5 }}, variants: [
        (name: "a"), (name: "b", set: {{ {patch} }}),
        (name: "c", isolation: "serializable"), (name: "d", isolation: "serializable", set: {{ {patch} }}),
        (name: "e", workload: "key-update")])"#));
    let printed = desk.succeed(&format!("run s.ron --machine milan-2 --clients 1 {SHORT}"));
    assert!(
        printed.contains("in some variants, commit_delay does nothing")
            && !printed.contains("changed no step"),
        "{printed}"
    );
}

#[test]
fn a_list_of_releases_keeps_the_machines_and_the_work_of_the_variants() {
    let desk = Desk::new();
    desk.write(
        "q.ron",
        r#"(format: 1, clients: [2], variants: [
        (name: "a", machine: "milan-2", workload: "key-update", set: { fsync: off }),
        (name: "b", machine: "milan-2", workload: "key-update", set: { fsync: off, commit_us: 9 }),
        (name: "c", machine: "laptop-4")])"#,
    );
    let printed = desk.succeed(&format!("run q.ron --postgres 15,18 {SHORT}"));
    let variants = desk.json()["scenario"]["variants"].as_array().unwrap().clone();
    let facts = variants.iter().map(|it| {
        [&it["name"], &it["machine"]["name"], &it["workload_name"], &it["settings"]["fsync"]]
            .map(|it| it.as_str().unwrap())
            .join(" ")
    });
    assert_eq!(
        facts.collect::<Vec<_>>(),
        [
            "a 15 milan-2 key-update off",
            "a 18 milan-2 key-update off",
            "c 15 laptop-4 select-only on",
            "c 18 laptop-4 select-only on"
        ]
    );
    assert!(
        printed.contains("c 18 against c 15") && printed.contains("differ in: commit_us"),
        "{printed}"
    );
}

#[test]
fn errors_blame_the_right_option_and_suggest_only_what_is_near() {
    let said = |options: &str| Desk::new().pgcurve(&format!("run {options}")).stderr;
    assert!(said("--workload dbt2 --scale 100001 --set fsync=off").contains("--> --scale"));
    assert!(said("--set huge_page=on").contains("`huge_pages`"));
    assert!(said("--patch pgbouncer=on").contains("write pooler=pgbouncer"));
    assert!(said("--set log_flush_us=2ms").contains("a number of microseconds"));
    assert!(
        ["--set work_mem=4MB", "--set standby=on"]
            .iter()
            .all(|options| !said(options).contains("nearest"))
    );
}

#[test]
fn the_stated_limits_are_the_real_ones() {
    let desk = Desk::new();
    let nested = "Sometimes(share: 1, steps: [".repeat(28) + &"])".repeat(28);
    desk.write("w.ron", format!(r#"(format: 1, tables: [], transactions: [(name: "t", statements: [(execute_us: 1, steps: [{nested}])])])"#));
    desk.succeed(&format!("run --workload w.ron --clients 1 {SHORT}"));
    desk.succeed("run --set extra_indexes=10000 --clients 1 --runs 1 --set transactions=3");
    let settings = desk.succeed("list settings");
    assert!(
        settings.lines().all(|line| line.contains("; takes "))
            && settings.contains("from 0 to 10000")
    );
}

#[test]
fn a_plot_names_its_settings_and_stays_well_formed() {
    let desk = Desk::new();
    desk.write("s.ron", r#"(format: 1, title: "a\u{fffe}b", set: { partitions: 100 }, variants: [(name: "x"), (name: "y", set: { lock_partitions: 64 })])"#);
    desk.succeed(&format!("run s.ron --machine milan-2 --clients 1 {SHORT}"));
    let plot = desk.read("results/scaling.svg");
    let band = plot.lines().find(|line| line.contains("<polygon opacity=\"0.")).unwrap();
    assert_eq!(band.matches(',').count(), 4, "a lone point's band has a width: {band}");
    assert!(
        plot.contains("partitions=100")
            && plot.contains("y: lock_partitions=64")
            && !plot.contains('\u{fffe}')
    );
}

#[test]
fn measured_markers_stand_at_their_client_counts_and_no_gain_is_blank() {
    let desk = Desk::new();
    let variants = ["a", "b", "c"].map(|name| {
        format!("(name: \"{name}\", measured: [(clients: 1, tps: 9000), (clients: 2, tps: 15000)])")
    });
    desk.write(
        "s.ron",
        format!(
            "(format: 1, machine: \"milan-2\", clients: [1, 2], variants: [{}])",
            variants.join(",")
        ),
    );
    let printed = desk.succeed(&format!("run s.ron {SHORT}"));
    assert_eq!(printed.matches("not known").count(), 4, "{printed}");
    let plot = desk.read("results/scaling.svg");
    let values = |start: &str| -> Vec<&str> {
        plot.split(start).skip(1).filter_map(|rest| rest.split('"').next()).collect()
    };
    let middles: Vec<f64> = values("<polygon opacity=\"1\" fill=\"#FFFFFF\" points=\"")
        .iter()
        .map(|corners| {
            let xs: Vec<f64> = corners
                .split_whitespace()
                .map(|it| it.split(',').next().unwrap().parse().unwrap())
                .collect();
            xs.iter().sum::<f64>() / xs.len() as f64
        })
        .collect();
    for dot in &values("<circle cx=\"")[..2] {
        let above = middles.iter().filter(|x| (*x - dot.parse::<f64>().unwrap()).abs() <= 1.0);
        assert_eq!(above.count(), 3 + 2, "three curves and two gains: {dot} {middles:?}");
    }
}

#[test]
fn a_client_that_waits_for_the_flush_is_offered_asynchronous_commits() {
    let printed = Desk::new()
        .succeed(&format!("explain --machine laptop-4 --clients 1 --workload tpcb-like {SHORT}"));
    assert!(
        printed.contains("--set synchronous_commit=off")
            && printed.contains("can lose the last commits"),
        "{printed}"
    );
}

#[test]
fn words_claim_no_more_than_is_known_and_are_not_debug_text() {
    let desk = Desk::new();
    let explained = desk.succeed(&format!("explain --machine milan-2 --clients 1,2 {SHORT}"));
    assert!(!explained.contains("still rising"), "{explained}");
    for bug in desk.names("bugs").iter().step_by(6) {
        let said = desk.pgcurve(&format!("check --plant {bug} --seeds 10")).stdout;
        assert!(
            !said.contains(['{', '['])
                && !said.contains("Transaction(")
                && !said.contains("InProgress"),
            "{said}"
        );
    }
    let script = desk.succeed("completions bash");
    assert!(
        ["2011-pgxact", "skylake-48", "tpcb-like", "master"]
            .iter()
            .all(|name| script.contains(name))
    );
}

#[test]
fn a_higher_offered_rate_never_gets_more_done_than_a_lower_one_that_is_not_held() {
    let desk = Desk::with_copy_of("tests/faults");
    desk.succeed("run rate-inversion.ron --runs 1");
    let [low, high] = [50_000, 100_000].map(|rate| desk.tps(&format!("12 rate={rate}"), 300));
    assert!(low > 48_500.0 || high < 50_000.0, "{low} {high}");
}

#[test]
fn one_exclusive_lock_costs_more_at_400_clients_than_at_100() {
    let desk = Desk::with_copy_of("tests/faults");
    desk.succeed("run no-decline.ron");
    // A real server of 176 CPUs kept 0.4 of its throughput.
    let kept = desk.tps("16", 400) / desk.tps("16", 100);
    assert_within("what is kept", kept, 0.0..=1.0);
}
