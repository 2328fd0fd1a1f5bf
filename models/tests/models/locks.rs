//! What must hold for any mix of lock generations, layouts and loads.

use pgcurve_models::{Bug, Settings, Workload, all_settings, check};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const SWITCHES: [&str; 9] = [
    "spin_read_first",
    "dequeue_by_flag",
    "atomic_pin",
    "content_lock_in_descriptor",
    "fast_path_locks",
    "fast_path_vxid",
    "group_clear_xid",
    "group_clog_update",
    "group_flush",
];

fn any_locks() -> impl Strategy<Value = Settings> {
    let generation = select(&["spinlock", "atomic", "atomic-guard"][..]);
    (any::<[bool; 9]>(), generation, 1..5u32, 1..5u32).prop_map(
        |(switches, generation, wal, table)| {
            let mut settings = Settings::of_release("18").unwrap();
            let mut set = |key: &str, value: &dyn ToString| {
                let (_, setting) = all_settings().into_iter().find(|(_, s)| s.key == key).unwrap();
                settings.set(setting, &value.to_string()).unwrap();
            };
            SWITCHES.iter().zip(switches).for_each(|(key, on)| set(key, &on));
            set("lwlock", &generation);
            set("wal_insert_locks", &wal);
            set("lock_partitions", &table);
            settings
        },
    )
}

/// Two updates among few rows, so that transactions wait for each other and deadlock.
fn collisions() -> Workload {
    let text = r#"(format: 1, tables: [(name: "t", rows: 3, spare_rows: 3)], transactions: [
        (name: "u", rollback: 0.2, statements: [
            (execute_us: 1, steps: [Update((table: "t")), Read((table: "t")), Update((table: "t"))]),
        ])])"#;
    ron::from_str(text).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn locks_exclude_and_lose_no_wake_up(settings in any_locks(), clients in 2..12u32, seed: u64) {
        prop_assert_eq!(check(&settings, &collisions(), Some(clients), seed, None).unwrap(), None);
    }
}

#[test]
fn a_lost_wake_up_shows_as_a_wait_for_a_lock_that_nobody_holds() {
    let (settings, bug) = (Settings::of_release("18").unwrap(), Some(Bug::NoSecondAttempt));
    let violation =
        (0..1000).find_map(|seed| check(&settings, &collisions(), None, seed, bug).unwrap());
    assert!(violation.unwrap().finding.contains("held by nobody"));
}
