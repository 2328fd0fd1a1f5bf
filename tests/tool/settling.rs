//! A run grows until it reaches the precision that was asked for.

use crate::Desk;

#[test]
fn a_noisy_point_runs_on_until_it_settles_or_else_says_so() {
    let run = |settings: &str| {
        let desk = Desk::new();
        let load =
            "--machine laptop-4 --workload stress --clients 4 --runs 1 --set transactions=200";
        let printed = desk.succeed(&format!("run {load} {settings}"));
        let row = desk.row("results.csv", "18", 4);
        let length = desk.json()["points"][0]["runs"][0]["transactions"].as_u64().unwrap();
        assert_eq!(printed.contains("Not settled"), row["settled"] == "no");
        (row["settled"] == "yes", crate::number(&row, "precision_percent"), length)
    };
    assert!(matches!(run(""), (false, 5.0.., ..=200)));
    assert!(matches!(run("--set precision=0.001"), (false, 0.1.., 25_601..=51_200)));
    assert!(matches!(run("--set precision=0.001 --set stretch_max=3"), (false, 0.1.., 401..=600)));
    let (rough, fine) = (
        run("--set precision=0.9 --set stretch_max=256"),
        run("--set precision=0.04 --set stretch_max=256"),
    );
    assert!(
        matches!((rough, fine), ((true, _, ..=200), (true, ..=4.0, 201..))),
        "{rough:?} {fine:?}"
    );
}

#[test]
fn a_run_ends_when_it_has_taken_its_steps() {
    let length = |settings: &str| {
        let desk = Desk::new();
        let load = "--machine laptop-4 --clients 4 --runs 1 --set precision=0.00001";
        let printed = desk.succeed(&format!("run {load} {settings}"));
        let length = desk.json()["points"][0]["runs"][0]["transactions"].as_u64().unwrap();
        let is_cut = printed.contains("ended early");
        assert!(!(is_cut && printed.contains("stretch_max lets it")), "{printed}");
        (length, is_cut)
    };
    let within = |steps: u64| length(&format!("--set transactions=200 --set steps_max={steps}"));
    let (cut, short, long) = (within(1000), within(200_000), within(1_600_000));
    assert!(matches!(cut, (1..200, true)), "{cut:?}");
    // A run doubles only if it can afford to, so eight times the steps give at least four times the length.
    assert!(!short.1 && !long.1 && (4..=16).contains(&(long.0 / short.0)), "{short:?} {long:?}");
    let timed = "--set seconds=0.01 --set stretch_max=1";
    assert_eq!(length(&format!("{timed} --set steps_max=1000")), length(timed));
}

#[test]
fn a_run_that_was_cut_short_has_not_settled_however_steady_it_looks() {
    let load = "--machine laptop-4 --clients 1 --runs 1 --set precision=0.5 --set steps_max=100000";
    let point = &Desk::after(&format!("{load} --set transactions=100000")).json()["points"][0];
    assert!(point["precision"].as_f64().unwrap() < 0.5);
    assert_eq!(point["settled"], false);
}

#[test]
fn a_run_that_writes_less_than_the_wal_buffers_hold_has_the_pace_of_a_long_one() {
    let measured = |transactions: u32| {
        let load = "--machine skylake-48 --workload wal-heavy --protocol prepared --clients 96";
        let disk = "--set log_flush_us=20 --set log_mb_per_s=2000 --set log_iops=0";
        let desk =
            Desk::after(&format!("{load} {disk} --runs 1 --set transactions={transactions}"));
        let point = &desk.json()["points"][0];
        ["tps", "precision"].map(|key| point[key].as_f64().unwrap())
    };
    let ([short, short_doubt], [long, long_doubt]) = (measured(3000), measured(40_000));
    assert!((short / long - 1.0).abs() <= short_doubt + long_doubt, "{short} {long}");
}

#[test]
fn variants_that_settle_at_different_lengths_are_compared_over_the_same_work() {
    let desk = Desk::new();
    let variants =
        r#"[(name: "short"), (name: "long", set: { precision: 0.001, stretch_max: 4 })]"#;
    desk.write("mine.ron", format!("(format: 1, workload: \"stress\", variants: {variants})"));
    desk.succeed("run mine.ron --machine laptop-4 --clients 2 --set transactions=100");
    assert_ne!(desk.tps("short", 2), desk.tps("long", 2));
    assert_eq!(desk.row("comparison.csv", "long", 2)["gain_percent"], "0.000");
}

#[test]
fn a_default_run_goes_on_until_it_has_settled_and_its_gain_is_that_of_the_settled_figures() {
    let desk = Desk::new();
    // One transaction in a hundred takes most of the time, so a run needs about 150,000 of them.
    let rare = r#"(name: "rare", weight: 0.01, statements: [(execute_us: 20000)])"#;
    let common = r#"(name: "common", statements: [(execute_us: 1)])"#;
    desk.write("even.ron", format!("(format: 1, tables: [], transactions: [{common}])"));
    desk.write("noisy.ron", format!("(format: 1, tables: [], transactions: [{common}, {rare}])"));
    desk.write("s.ron", r#"(format: 1, variants: [(name: "even", workload: "even.ron"), (name: "noisy", workload: "noisy.ron")])"#);
    let printed = desk.succeed("run s.ron --machine milan-2 --clients 1 --runs 1");
    assert!(!printed.contains("Not settled"), "{printed}");
    assert!(desk.json()["points"][1]["runs"][0]["transactions"].as_u64().unwrap() > 8 * 2150);
    let ratio =
        1.0 + crate::number(&desk.row("comparison.csv", "noisy", 1), "gain_percent") / 100.0;
    crate::assert_within(
        "the gain",
        ratio * desk.tps("even", 1) / desk.tps("noisy", 1),
        0.999..=1.001,
    );
}

#[test]
fn runs_that_break_a_law_give_no_verdict() {
    let desk = Desk::after(
        "--machine milan-2 --workload tpcb-like --clients 2 --set transactions=100 --set synchronous_commit=off --set log_mb_per_s=0.01 --sweep cpu_factor=1,2",
    );
    assert_eq!(desk.table("comparison.csv")[0]["verdict"], "no steady state");
}

#[test]
fn a_collapse_into_spinning_is_marked_as_not_to_be_trusted() {
    let run = |kind: &str| {
        let desk = Desk::new();
        let extra = format!(r#"(name: "hot", kind: {kind}, hold_us: 20)"#);
        desk.write("s.ron", format!(r#"(format: 1, variants: [(name: "a", extras: [{extra}])])"#));
        desk.succeed(
            "run s.ron --machine broadwell-44 --clients 1,64 --runs 1 --set transactions=500",
        )
    };
    assert!(run("Spinlock").contains("Collapse: at 1 of 2 points"));
    assert!(!run("LwLock").contains("Collapse"));
}

#[test]
fn notes_do_not_crowd_a_warning_out_of_the_plot() {
    let desk = Desk::new();
    let twins: String = (1..=14).map(|n| format!("(name: \"twin number {n}\"),")).collect();
    desk.write("twins.ron", format!("Scenario(format: 1, variants: [{twins}])"));
    desk.succeed("run twins.ron --clients 1 --runs 1 --set transactions=1");
    let plot = desk.read("results/scaling.svg");
    assert!(plot.contains("Not settled") && plot.contains("The report has the rest"), "{plot}");
}
