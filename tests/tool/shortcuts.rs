//! Whole runs with the simulator's shortcuts, against the same runs step by step.

use crate::{Desk, number};

/// At loads that saturate a lock or form convoys. Two sets of five like runs fail to overlap once in 126 times.
#[test]
fn the_shortcuts_move_no_throughput_beyond_its_noise() {
    for load in [
        "--machine epyc-96 --clients 192 --set transactions=8000",
        "--machine westmere-80 --clients 80 --postgres 9.5 --set transactions=8000",
        "--machine westmere-80 --clients 80 --workload tpcb-like --set transactions=3000",
        "--machine epyc-96 --clients 16 --workload partition-join --set partitions=40 \
         --set max_locks_per_transaction=128 --set transactions=600",
    ] {
        let [quick, careful] = ["off", "on"].map(|value| {
            Desk::after(&format!("{load} --protocol prepared --set step_by_step={value}"))
        });
        let fingerprint = |desk: &Desk| desk.json()["points"][0]["runs"][0]["fingerprint"].clone();
        assert_ne!(fingerprint(&quick), fingerprint(&careful));
        let [quick, careful] = [quick, careful].map(|desk| desk.table("results.csv").remove(0));
        let overlaps = |first, second| number(first, "tps_low") <= number(second, "tps_high");
        assert!(overlaps(&quick, &careful) && overlaps(&careful, &quick), "{quick:?} {careful:?}");
    }
}
