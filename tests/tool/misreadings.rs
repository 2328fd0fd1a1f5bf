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
fn unlike_runs_of_one_point_and_failures_are_pointed_out() {
    let desk = Desk::with_copy_of("tests/faults");
    desk.write("runs.csv", "clients,tps\n1,900\n1,12450\n");
    assert!(
        desk.pgcurve(&format!("{CALIBRATE} runs.csv"))
            .stderr
            .contains("runs of 900 and 12450 tps make one point")
    );
    let log = desk.read("pgbench-partitions.txt").replace("16.4", "19.1");
    desk.write(
        "runs.log",
        log.replace("tps =", "number of failed transactions: 91005 (25.000%)\ntps ="),
    );
    let said = desk.pgcurve(&format!("{CALIBRATE} runs.log")).stderr;
    assert!(
        said.contains("25% of a run's transactions failed") && said.contains("of release 19"),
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
