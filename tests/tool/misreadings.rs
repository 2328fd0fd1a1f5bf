//! Files as people paste them: each is read rightly, or what is left out is named.

use crate::{Desk, Outcome};

const CALIBRATE: &str = "calibrate --machine laptop-4 --runs 1 --fit core_speed --set transactions=100 --out f.ron --measured";

fn calibrated(file: &str) -> (Outcome, String) {
    let desk = Desk::with_copy_of("tests/faults");
    let outcome = desk.pgcurve(&format!("{CALIBRATE} {file}"));
    (outcome, std::fs::read_to_string(desk.path("f.ron")).unwrap_or_default())
}

#[test]
fn measurements_give_their_figures_and_their_warnings() {
    let both = ["clients: 1, tps: 12450", "clients: 2, tps: 23810"];
    let cases: [(&str, &[&str], &str); 7] = [
        (
            "pgbench-later-tps.txt",
            &["clients: 1, tps: 15200.5"],
            "left out pgbench-later-tps.txt:14",
        ),
        ("pgbench-partitions.txt", &["partitions: 200"], ""),
        ("pgbench-old-release.txt", &["tps: 40120.5"], "pgbench 9.5 or older"),
        ("pgbench-markup.txt", &["clients: 2, tps: 29800.5", "select-only"], ""),
        ("mixed-runs.txt", &["clients: 1, tps: 900", both[0], "tpcb-like"], "the column `target`"),
        ("table-heading.txt", &both, ""),
        ("table-cell.txt", &both, ""),
    ];
    for (file, written, warning) in cases {
        let (outcome, scenario) = calibrated(file);
        assert!(
            written.iter().all(|it| scenario.contains(it)) && outcome.stderr.contains(warning),
            "{file}: {scenario}{}",
            outcome.stderr
        );
    }
}

#[test]
fn what_cannot_be_fitted_or_told_is_refused_with_the_cause() {
    for (file, cause) in
        [("pgbench-old-connect.txt", "(-C)"), ("table-thousands.txt", "thousands or decimals")]
    {
        let (outcome, _) = calibrated(file);
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn options_and_runs_that_disagree_are_pointed_out() {
    let desk = Desk::with_copy_of("tests/faults");
    let log = desk.read("pgbench-markup.txt");
    desk.write("runs.log", format!("$ pgbench -h db1 -S bench\n{log}"));
    let options = "--workload simple-update --scale 3 --idle 500 --set log_flush_us=20";
    let said = desk.pgcurve(&format!("{CALIBRATE} runs.log {options}")).stderr;
    for warning in ["are fitted as simple-update", "replaces --scale 3", "pgbench connected to db1"]
    {
        assert!(said.contains(warning), "{said}");
    }
    assert!(desk.read("f.ron").contains("clients: 2, idle: 500"), "{}", desk.read("f.ron"));
}

#[test]
fn merged_cells_and_odd_columns_are_read_or_named() {
    let desk = Desk::new();
    for (table, said, written) in [
        (
            "postgres,clients,tps\n13,1,15000\n,2,29000\n",
            "t.csv:3: `postgres` is blank",
            "tps: 29000",
        ),
        ("clients,tps,tps_low,tps_high\n1,15000,200,300\n", "`tps` is not between", "tps: 15000"),
        (
            "clients,TPS (including connections),TPS (excluding connections)\n1,900,950\n",
            "including",
            "tps: 950",
        ),
        ("clients,tps before,tps after\n1,900,950\n", "none is called `tps`", ""),
    ] {
        desk.write("t.csv", table);
        let outcome = desk.pgcurve(&format!("{CALIBRATE} t.csv"));
        assert!(
            outcome.stderr.contains(said) && desk.read("f.ron").contains(written),
            "{}",
            outcome.stderr
        );
        assert!(!table.starts_with("postgres") || !desk.read("f.ron").contains("\"18\""));
    }
}

#[test]
fn a_container_gets_only_its_own_socket_and_a_strange_architecture_is_named() {
    let desk = Desk::new();
    let counts = "CPU(s): 64\nOn-line CPU(s) list: 0-7\nThread(s) per core: 2\nCore(s) per socket: 16\nSocket(s): 2";
    let caches = "L2 cache: 32 MiB (32 instances)\nL3 cache: 44 MiB (2 instances)";
    let nodes = "NUMA node0 CPU(s): 0-15,32-47\nNUMA node1 CPU(s): 16-31,48-63";
    desk.write("lscpu.txt", format!("Architecture: ppc64le\n{counts}\n{caches}\n{nodes}\n"));
    let outcome = desk.pgcurve("machine import lscpu.txt --out m.ron");
    assert!((outcome.stdout + &outcome.stderr).contains("ppc64le is not modelled"));
    let machine = desk.read("m.ron");
    for part in [
        "    sockets: 1,\n",
        "private_cache_kb\": Measured(1024.0,",
        "shared_cache_mb\": Measured(22.0,",
    ] {
        assert!(machine.contains(part), "{machine}");
    }
}

#[test]
fn unlike_runs_of_one_point_and_failures_are_pointed_out() {
    let desk = Desk::with_copy_of("tests/faults");
    desk.write("runs.csv", "clients,tps\n1,900\n1,12450\n");
    assert!(
        desk.pgcurve(&format!("{CALIBRATE} runs.csv"))
            .stderr
            .contains("runs of 900 and 12450 tps make one point")
    );
    let log = desk.read("pgbench-partitions.txt").replace("16.4", "29.1");
    desk.write(
        "runs.log",
        log.replace("tps =", "number of failed transactions: 91005 (25.000%)\ntps ="),
    );
    let said = desk.pgcurve(&format!("{CALIBRATE} runs.log")).stderr;
    assert!(
        said.contains("25% of a run's transactions failed") && said.contains("of release 29"),
        "{said}"
    );
}

#[test]
fn import_takes_unbreakable_spaces_and_keeps_edits_and_an_empty_configuration_is_refused() {
    let desk = Desk::new();
    desk.write("s.csv", "query,calls,total_exec_time\nUPDATE\u{a0}t\u{a0}SET a = $1,9,1\n");
    desk.succeed("import s.csv --machine milan-2 --runs 1 --set transactions=50 --out s.ron");
    assert!(desk.read("s.workload.ron").contains(r#"Update(table: "t""#));
    desk.write("s.workload.ron", "edited");
    desk.succeed("import s.csv --machine milan-2 --runs 1 --set transactions=50 --out s.ron");
    assert_eq!(desk.read("s.workload.ron.1.old"), "edited");
    desk.write("empty.conf", "");
    assert!(desk.pgcurve("run --config empty.conf").stderr.contains("holds no setting"));
}

#[test]
fn lscpu_is_read_as_it_really_prints() {
    let desk = Desk::with_copy_of("tests/faults");
    let import = |file: &str| desk.pgcurve(&format!("machine import {file}.txt --out m.ron"));
    for file in ["lscpu-no-colon", "lscpu-cpu-heading", "lscpu-json-pasted"] {
        let said = import(file).stdout;
        assert!(
            said.contains("sockets 2,") && said.contains("cores 32, cpus 64"),
            "{file}: {said}"
        );
    }
    let epyc = import("lscpu-russian-vendor").stdout;
    assert!(epyc.contains("last-level caches 8") && epyc.contains("Zen 3"), "{epyc}");
    let refusal = import("lscpu-zero-threads").stderr;
    assert!(refusal.contains("container") && refusal.contains("lscpu -e"), "{refusal}");
    desk.write(
        "arm.txt",
        "CPU SOCKET CORE L1d:L1i:L2\n0 0 0 0:0:0\n1 0 1 1:1:0\n2 0 0 2:2:1\n3 0 1 3:3:1\n",
    );
    assert!(import("arm").stdout.contains("cores 4, cpus 4"));
}
