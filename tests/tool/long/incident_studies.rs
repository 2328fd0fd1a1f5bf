//! The studies of incidents against their published ratios.

use crate::{Desk, assert_within};

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn each_shows_its_published_direction() {
    let said = Desk::new().pgcurve("validate --incidents").stdout;
    let share = |target: &str| {
        let mut words = said.lines().find(|line| line.contains(target)).unwrap().split_whitespace();
        words.nth_back(1).unwrap().trim_end_matches('%').parse::<f64>().unwrap()
    };
    assert_within("in the right direction", share("right direction"), 100.0..=100.0);
}
