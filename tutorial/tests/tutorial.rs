//! The commands of docs/plugins.md.

use std::process::Output;

fn pgcurve(arguments: &str) -> (Option<i32>, String) {
    let Output { status, stdout, .. } = assert_cmd::cargo::cargo_bin_cmd!("pgcurve-csn")
        .args(arguments.split(' '))
        .output()
        .unwrap();
    (status.code(), String::from_utf8(stdout).unwrap())
}

#[test]
fn the_algorithm_is_short() {
    assert!(include_str!("../src/csn.rs").lines().count() < 200);
}

#[test]
fn it_gets_a_verdict_and_leaves_proc_array_lock_nearly_alone() {
    let out = tempfile::tempdir().unwrap();
    let (status, said) = pgcurve(&format!(
        "run csn.ron --clients 24 --set transactions=2000 --out {}",
        out.path().display()
    ));
    assert!(status == Some(0) && said.contains("csn against 18"), "{said}");
    let locks = std::fs::read_to_string(out.path().join("locks.csv")).unwrap();
    let shared = |variant: &str| {
        let row = locks
            .lines()
            .find_map(|line| line.strip_prefix(&format!("{variant},24,0,ProcArrayLock,")));
        row.map_or(0.0, |row| row.split(',').next().unwrap().parse().unwrap())
    };
    assert!(shared("18") >= 1.9 && shared("csn") < 0.1, "{locks}");
}

#[test]
fn check_passes_it_and_catches_the_hasty_version() {
    for isolation in ["read-committed", "repeatable-read"] {
        let (status, said) = pgcurve(&format!(
            "check --postgres 18 --set csn=on --isolation {isolation} --seeds 150"
        ));
        assert_eq!(status, Some(0), "{said}");
    }
    let (status, said) = pgcurve("check --postgres 18 --set csn=on --set csn_hasty=on");
    assert!(status == Some(1) && said.contains("Invariant 6 is broken"), "{said}");
}
