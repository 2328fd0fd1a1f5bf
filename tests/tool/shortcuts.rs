//! Whole runs with the simulator's shortcuts, against the same runs step by step.

use crate::{Desk, Row, assert_within, number};

/// With the shortcuts, and then without.
fn both_ways(load: &str) -> [Row; 2] {
    let [quick, careful] = ["off", "on"].map(|value| {
        Desk::after(&format!("{load} --protocol prepared --set step_by_step={value}"))
    });
    let fingerprint = |desk: &Desk| desk.json()["points"][0]["runs"][0]["fingerprint"].clone();
    assert_ne!(fingerprint(&quick), fingerprint(&careful));
    [quick, careful].map(|desk| desk.table("results.csv").remove(0))
}

/// The share by which the runs of one lie clear of the other's. Two sets of five like runs do so once in 126 times.
fn gap([quick, careful]: &[Row; 2]) -> f64 {
    let above = |one, other| number(one, "tps_low") / number(other, "tps_high") - 1.0;
    above(quick, careful).max(above(careful, quick)).max(0.0)
}

/// At loads that saturate a lock or form convoys.
#[test]
fn the_shortcuts_move_no_throughput_beyond_its_noise() {
    for load in [
        "--machine epyc-96 --clients 192 --set transactions=8000",
        "--machine westmere-80 --clients 80 --postgres 9.5 --set transactions=8000",
        "--machine westmere-80 --clients 80 --workload tpcb-like --set transactions=3000",
    ] {
        assert_within(load, gap(&both_ways(load)), 0.0..=0.0);
    }
}

#[test]
fn they_hardly_move_backends_that_follow_each_other_through_the_same_pages() {
    let rows = both_ways(
        "--machine epyc-96 --clients 16 --workload partition-join --set partitions=40 \
         --set max_locks_per_transaction=128 --set transactions=600",
    );
    // One access in 64 may be out of order.
    assert_within("the gap", gap(&rows), 0.0..=1.0 / 64.0);
}
