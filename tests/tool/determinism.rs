//! The same seed gives the same bytes.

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
