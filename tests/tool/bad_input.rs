//! Wrong input exits with 2, names the cause and the place, and leaves earlier results alone.

use crate::Desk;

const QUICK: &str = "--clients 1 --runs 1 --set transactions=50";

#[track_caller]
fn assert_refused(desk: &Desk, arguments: &str, expected: &[&str]) {
    let before = desk.files("results");
    let outcome = desk.pgcurve(arguments);
    assert_eq!(
        (outcome.status, outcome.stdout.as_str()),
        (2, ""),
        "{arguments}: {}",
        outcome.stderr
    );
    for part in expected {
        assert!(outcome.stderr.contains(part), "no `{part}` in:\n{}", outcome.stderr);
    }
    assert!(before == desk.files("results"));
}

#[test]
fn a_wrong_scenario_is_refused_at_its_line() {
    let desk = Desk::after(QUICK);
    let cases: &[(&str, &[&str])] = &[
        ("clints: [1],", &["unknown key `clints`", "nearest valid name is `clients`"]),
        ("clients: 8,", &["square brackets"]),
        ("clients: [8, 0],", &["`clients` must be a whole number from 1", "not `0`"]),
        ("clients: [\"many\"],", &["not `many`"]),
        ("clients: [],", &["at least one"]),
        ("clients: [1 2],", &["comma"]),
        ("runs: 2.5,", &["`runs` must be a whole number"]),
        ("runs: 1, runs: 2,", &["`runs` is given twice"]),
        ("scale: [1],", &["a single value"]),
        ("machine: \"optern-32\",", &["unknown machine", "nearest valid name is `opteron-32`"]),
        ("machine: \"gone.ron\",", &["cannot read gone.ron"]),
        ("postgres: \"9.2-dev\",", &["nearest valid name is `9.2dev`"]),
        ("workload: \"select\",", &["nearest valid name is `select-only`"]),
        ("isolation: \"serialisable\",", &["nearest valid name is `serializable`"]),
        ("set: { pgxcat: on },", &["unknown setting", "nearest valid name is `pgxact`"]),
        ("set: { pgxact: maybe },", &["`pgxact` must be on or off"]),
        ("set: { pgxact: on, pgxact: off },", &["`pgxact` is given twice"]),
        ("set: { one_hop_ns: -5 },", &["`one_hop_ns` must be a number of nanoseconds from 1"]),
        ("set: { cpu_factor: NaN },", &["`cpu_factor` must be a number"]),
        ("variants: [(name: \"a\"), (name: \"a\")],", &["two variants are named `a`"]),
        ("variants: [(name: \"a\"), (name: \"b\", base: \"aa\")],", &["nearest valid name is `a`"]),
        ("set: { shared_buffers: 8GB },", &["goes in quotes"]),
        ("postgres: \"2016-02-31\",", &["unknown release"]),
        (
            "clients: [1], variants: [(name: \"a\", measured: [(clients: 2, tps: 5)])],",
            &["not simulated"],
        ),
        (
            "clients: [1], variants: [(name: \"a\", measured: [(clients: 1, tps: 5, low: 6)])],",
            &["between"],
        ),
        ("variants: [(postgres: \"9.1\")],", &["`name` is missing"]),
    ];
    for (line, expected) in cases {
        desk.write("mine.ron", format!("Scenario(\n    format: 1,\n    {line}\n)\n"));
        assert_refused(&desk, "run mine.ron", &[&["mine.ron:3:"], *expected].concat());
    }
}

#[test]
fn a_file_that_is_no_scenario_is_refused() {
    let desk = Desk::after(QUICK);
    let deep = format!("(format: 1, scale: {})", "[".repeat(100_000));
    let cases: [(&[u8], &str); 5] = [
        (b" \n", "empty"),
        (b"(format: 2, novelty: 1)", "format 2 is newer"),
        (b"(format: 1, title: \"caf\xe9\")", "not UTF-8"),
        (b"machine = \"opteron-32\"", "mine.ron:1:"),
        (deep.as_bytes(), "mine.ron:1:"),
    ];
    for (content, expected) in cases {
        desk.write("mine.ron", content);
        assert_refused(&desk, "run mine.ron", &[expected]);
    }
}

#[test]
fn a_wrong_option_is_refused_by_name() {
    let desk = Desk::after(QUICK);
    assert_refused(&desk, "run 2011-isolaton", &["nearest valid name is `2011-isolation`"]);
    assert_refused(&desk, "run --clients 1,0", &["--clients", "not `0`"]);
    assert_refused(&desk, "run --clients -4", &["--clients", "not `-4`"]);
    assert_refused(&desk, "run --machine westmere80", &["--machine", "`westmere-80`"]);
    assert_refused(&desk, "run --protocol prepard", &["--protocol", "`prepared`"]);
    assert_refused(&desk, "run --set pgxact", &["--set", "KEY=VALUE"]);
    assert_refused(&desk, "run --set scale=1,fsync=off", &["more than one", "a --set of its own"]);
    assert_refused(
        &desk,
        "check --plant stale-link",
        &["--plant", "nearest valid name is `stale-group-link`"],
    );
    assert_refused(&desk, "run --set shared_buffers=lots", &["--set", "such as 8GB"]);
    assert_refused(&desk, "run tpcb-like", &["--workload"]);
    assert_refused(
        &desk,
        "run --workload dbt2 --scale 200000 --clients 1",
        &["`terminals` must be"],
    );
    desk.write("idle.ron", r#"(format: 1, tables: [], transactions: [(name: "t", keying_s: 3600, statements: [(execute_us: 1)])])"#);
    assert_refused(&desk, "run --workload idle.ron --clients 1", &["50 simulated days"]);
    assert_refused(&desk, "run --jobs 0", &["--jobs"]);
    assert_refused(&desk, "run --out results/results.csv", &["--out"]);
    assert_refused(&desk, "run --clients 1 --set seconds=0.0000001", &["too few transactions"]);
}

#[test]
fn a_wrong_machine_or_workload_file_is_refused_at_its_line() {
    let desk = Desk::after(QUICK);
    let machines = [
        ("topology: (sockets: 0, cores_per_cache: 4),", "`sockets` must be at least 1"),
        ("topology: (sockets: 2, core_per_cache: 4),", "`cores_per_cache`"),
        ("like: \"opteron-32\", costs: { onehop_ns: Assumed(1, \"\") },", "`one_hop_ns`"),
        ("like: \"opteron-32\", costs: { one_hop_ns: Guessed(1, \"\") },", "Assumed"),
    ];
    for (line, expected) in machines {
        desk.write("box.ron", format!("Machine(format: 1,\n{line}\n)"));
        assert_refused(&desk, "run --machine box.ron", &["box.ron:2:", expected]);
    }
    let statements = [
        ("(execute_us: 1, steps: [Read(table: \"acounts\")])", "nearest valid name is `accounts`"),
        ("(execute_us: 1, steps: [Read(table: \"accounts\", row: Same)])", "neither Same nor Next"),
        ("(execute_us: 1, steps: [RollbackToSavepoint])", "after a Savepoint"),
        ("(execute_us: -1)", "`execute_us` must be from 0"),
    ];
    for (statement, expected) in statements {
        let tables = "tables: [(name: \"accounts\", rows: 9)]";
        desk.write(
            "load.ron",
            format!(
                "(format: 1, {tables},\ntransactions: [(name: \"t\", statements: [{statement}])])"
            ),
        );
        assert_refused(&desk, "run --workload load.ron", &["load.ron:2:", expected]);
    }
}
