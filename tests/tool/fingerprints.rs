//! Short runs of every built-in study and workload feature, pinned step for step.
//!
//! `tests/fingerprints.txt` has each run's options, and under them a line for each point. A
//! deliberate change to the model changes them: `make pins` rewrites the file with the release
//! build, so the tests' own build also shows that optimisation changes no step.

use crate::{Desk, in_repository};

const PINNED: &str = "tests/fingerprints.txt";
const SHORT: &str = "--runs 1 --set transactions=300 --set run_length=1 --set stretch_max=1";

fn pinned_runs() -> Vec<String> {
    let pinned = std::fs::read_to_string(in_repository(PINNED)).unwrap();
    pinned.lines().filter(|line| !line.starts_with(' ')).map(str::to_owned).collect()
}

fn fingerprints_of(options: &str) -> String {
    let desk = Desk::with_copy_of("tests/released/109d5b5");
    desk.succeed(&format!("run {SHORT} {options}"));
    let line = |point: &serde_json::Value| {
        let [fingerprint, variant] = [&point["runs"][0]["fingerprint"], &point["variant"]]
            .map(|text| text.as_str().unwrap());
        format!("    {fingerprint} {variant}\n")
    };
    let points: String = desk.json()["points"].as_array().unwrap().iter().map(line).collect();
    format!("{options}\n{points}")
}

#[test]
fn every_run_has_its_pinned_fingerprints() {
    let found: Vec<String> = pinned_runs().iter().map(|options| fingerprints_of(options)).collect();
    if let Some(path) = std::env::var_os("WRITE_FINGERPRINTS_TO") {
        std::fs::write(path, found.concat()).unwrap();
    }
    let pinned = std::fs::read_to_string(in_repository(PINNED)).unwrap();
    let changed: Vec<&str> =
        found.iter().map(String::as_str).filter(|run| !pinned.contains(run)).collect();
    assert!(changed.is_empty(), "these differ from {PINNED}:\n{}", changed.concat());
}

#[test]
fn every_built_in_study_and_workload_is_pinned() {
    let (desk, runs) = (Desk::new(), pinned_runs());
    for name in [desk.names("scenarios"), desk.names("workloads")].concat() {
        assert!(runs.iter().any(|run| run.split(' ').any(|word| word == name)), "{name}");
    }
}
