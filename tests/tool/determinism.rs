//! The same seed gives the same bytes. CI runs these in a debug and in a release build.

use crate::{Desk, assert_within, number};

const SWEEP: &str = "--machine opteron-32 --postgres 9.1,9.2,9.6 --runs 2 --set transactions=1500";

#[test]
fn the_number_of_jobs_changes_no_byte() {
    let [one, three] =
        [1, 3].map(|jobs| Desk::after(&format!("{SWEEP} --clients 1,40 --jobs {jobs}")));
    assert!(one.files("results") == three.files("results"));
}

#[test]
fn a_point_does_not_depend_on_the_rest_of_the_sweep() {
    let alone = Desk::after(
        "--machine opteron-32 --postgres 9.2 --runs 2 --set transactions=1500 --clients 8",
    );
    let among = Desk::after(&format!("{SWEEP} --clients 1,8"));
    assert_eq!(alone.json()["points"][0], among.json()["points"][3]);
}

#[test]
fn another_seed_gives_other_bytes_and_nearly_the_same_curve() {
    let [first, second] = [1, 2].map(|seed| {
        Desk::after(&format!("--machine opteron-32 --postgres 9.1 --clients 1,8,32 --seed {seed}"))
            .table("results.csv")
    });
    for (first, second) in first.iter().zip(&second) {
        assert_ne!(first["tps"], second["tps"]);
        assert_within("the other seed", number(first, "tps") / number(second, "tps"), 0.97..=1.03);
    }
}

/// A deliberate change to the model changes these. Run `make reports` with it.
#[test]
fn fingerprints_are_pinned() {
    let runs = [
        "--machine opteron-32 --postgres 9.1 --isolation serializable",
        "--machine opteron-48 --postgres 9.2dev --protocol extended",
        "--machine westmere-80 --postgres 9.6 --protocol prepared --threads 4",
        "--machine westmere-64 --postgres 18 --workload tpcb-like --scale 1000",
        "--machine sata-raid-4 --postgres 8.2 --workload stress",
    ];
    let fingerprints = runs.map(|options| {
        let desk = Desk::after(&format!("{options} --clients 48 --runs 1 --set transactions=2000"));
        desk.json()["points"][0]["runs"][0]["fingerprint"].as_str().unwrap().to_owned()
    });
    assert_eq!(
        fingerprints,
        [
            "a843251470e1e20c",
            "5d0dccb8da737858",
            "8d5cedf82b192532",
            "28966be3bb17cfe2",
            "e4e8562ad4f49c75"
        ]
    );
}
