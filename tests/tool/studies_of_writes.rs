//! A short form of each write study of 2007 to 2016. Every test fails if its patch does nothing.
//! `long/studies_of_writes.rs` has the full ones.

use crate::{Desk, assert_within, number};

/// A lock counter of the patch over that of master, both in counts a second.
pub fn per_second(desk: &Desk, patch: &str, clients: u32, lock: &str, counter: &str) -> f64 {
    let rate = |variant: &str| {
        number(&desk.lock(variant, clients, lock), counter) * desk.tps(variant, clients)
    };
    rate(patch) / rate("master")
}

#[test]
fn a_cached_snapshot_relieves_the_process_array() {
    let desk = Desk::after("2016-cached-snapshot --clients 64 --runs 1");
    let ratio = |counter| per_second(&desk, "cached-snapshot", 64, "ProcArrayLock", counter);
    // The scoreboard has the sizes.
    assert!(ratio("blk") < 1.0 && ratio("exacq") > 1.0);
}

#[test]
fn the_group_clog_update_gains_at_scale_1000() {
    let desk = Desk::after("2016-clog-group --clients 128,256 --runs 1 --set stretch_max=1");
    // The published gains are for "high client counts", and name none.
    let gains = [128, 256].map(|it| desk.tps("group-update", it) / desk.tps("master", it));
    assert_within("gain", (gains[0] * gains[1]).sqrt(), 1.15..=1.40);
}

#[test]
fn the_group_clog_update_halves_the_takings_of_its_lock() {
    let desk = Desk::after("2015-clog-group-locks --clients 128 --runs 1 --set transactions=8000");
    let ratio = per_second(&desk, "group-update", 128, "CLogControlLock", "exacq");
    assert_within("exacq", ratio, 0.35..=0.7);
}

/// The study measured no gain, so the patches show in their lock alone.
#[test]
fn lazy_xids_spare_the_readers_an_xid_and_every_snapshot_a_lock() {
    let desk = Desk::after("2007-lazy-xid --runs 1 --set seconds=300");
    let count = |variant, counter| number(&desk.lock(variant, 50, "XidGenLock"), counter);
    assert_within("xids before", count("before", "exacq"), 0.99..=1.01);
    // Order-Status and Stock-Level are 8% of the mix, and write nothing.
    assert_within("xids after", count("after", "exacq"), 0.91..=0.93);
    assert!(count("before", "shacq") > 1.0 && count("after", "shacq") == 0.0);
    assert_within("throughput", desk.tps("after", 50) / desk.tps("before", 50), 0.98..=1.02);
}
