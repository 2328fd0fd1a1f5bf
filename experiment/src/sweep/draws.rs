//! The costs with which every variant is run once more, to see how much a gain hangs on them.

use pgcurve_sim::REACH;

use crate::costs;
use crate::machines::fitted::{FITTED, Values};

/// The uncertain costs that decide how soon backends get in each other's way, each with the
/// direction in which they do so sooner.
const OF_CONTENTION: [(&str, f64); 8] = [
    ("far_occupancy", 1.0),
    ("near_occupancy", 1.0),
    ("link_ns", 1.0),
    ("branch_miss_cycles", 1.0),
    ("scan_overlap", -1.0),
    ("futex_ns", 1.0),
    ("semop_ns", 1.0),
    ("wake_call_ns", 1.0),
];

/// Factors that move each of them by one standard deviation: all to one side, and all to the other.
pub fn of_costs() -> Vec<Values> {
    let deviation = |key: &str| match FITTED.evidence.get(key) {
        Some(known) => Some(libm::log(known.interval.1 / known.interval.0) / (2.0 * REACH)),
        None => costs::named(key)?.doubt(),
    };
    let draw = |side: f64| {
        let factor = |(key, sign): (&str, f64)| {
            Some((key.to_owned(), libm::exp(side * sign * deviation(key)?)))
        };
        OF_CONTENTION.into_iter().filter_map(factor).collect()
    };
    vec![draw(1.0), draw(-1.0)]
}
