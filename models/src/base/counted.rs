//! The costs that were counted on real builds, by release.

#[rustfmt::skip]
#[allow(clippy::approx_constant)]
mod table;

pub(crate) use table::{COSTS, RELEASES};

/// It runs at compile time, so a key that was never counted fails the build.
pub(super) const fn values_of(key: &str) -> [f64; RELEASES.len()] {
    let mut place = 0;
    while !are_equal(COSTS[place].0.as_bytes(), key.as_bytes()) {
        place += 1;
    }
    COSTS[place].1
}

const fn are_equal(one: &[u8], other: &[u8]) -> bool {
    match (one, other) {
        ([a, one @ ..], [b, other @ ..]) => *a == *b && are_equal(one, other),
        _ => one.is_empty() && other.is_empty(),
    }
}
