//! What workloads and scenarios can ask for beyond a plain mix of statements.

use crate::{Desk, assert_within, number};

const SMALL: &str = "--machine laptop-4 --runs 1 --set transactions=600";

fn main_table_visits(options: &str) -> f64 {
    let desk = Desk::after(&format!("{SMALL} --clients 1 --set transactions=20 {options}"));
    let rows = desk.table("locks.csv");
    rows.iter().find(|row| row["lock"] == "LockMgrLock").map_or(0.0, |row| number(row, "exacq"))
}

fn with_workload(keys: &str, options: &str) -> Desk {
    let desk = Desk::new();
    desk.write("w.ron", format!("(format: 1, {keys})"));
    desk.succeed(&format!("run {SMALL} --workload w.ron {options}"));
    desk
}

#[test]
fn relations_beyond_the_fast_path_go_to_the_main_table() {
    // One visit for each lock, and one for each partition of the table at the end.
    let join = "--workload partition-join --set partitions=10 --set lock_partitions=1";
    assert_eq!(
        main_table_visits(&format!("{join} --postgres 17 --protocol prepared")),
        22.0 - 16.0 + 1.0
    );
    assert_eq!(main_table_visits(&format!("{join} --postgres 17")), 33.0 - 16.0 + 1.0);
    assert_eq!(main_table_visits(&format!("{join} --postgres 18")), 0.0);
    assert_eq!(
        main_table_visits("--postgres 17 --set extra_indexes=100 --set lock_partitions=1"),
        102.0 - 16.0 + 1.0
    );
}

#[test]
fn from_12_the_planner_leaves_pruned_partitions_unlocked() {
    assert!(main_table_visits("--postgres 11 --set partitions=100") > 80.0);
    assert_eq!(main_table_visits("--postgres 12 --set partitions=100"), 0.0);
    let prepared = "--postgres 12 --set partitions=100 --protocol prepared";
    assert_eq!(main_table_visits(prepared), 0.0);
    let generic = format!("{prepared} --set plan_cache_mode=force_generic_plan");
    assert!(main_table_visits(&generic) > 80.0);
}

#[test]
fn a_fixed_rate_is_met_or_else_the_response_time_grows() {
    let [light, heavy] =
        [5000, 5_000_000].map(|rate| {
            Desk::after(&format!("{SMALL} --clients 4 --set transactions=4000 --set rate={rate}"))
                .row("results.csv", "18", 4)
        });
    assert_within("tps", number(&light, "tps"), 4700.0..=5300.0);
    assert!(
        number(&heavy, "tps") < 2e5
            && number(&heavy, "latency_mean_ms") > 50.0 * number(&light, "latency_mean_ms")
    );
}

#[test]
fn a_pool_gives_the_throughput_of_its_size_and_obeys_littles_law() {
    let pooled = Desk::after(&format!("{SMALL} --clients 40 --set pool_size=2")).row(
        "results.csv",
        "18",
        40,
    );
    let direct = Desk::after(&format!("{SMALL} --clients 2")).tps("18", 2);
    assert_within("throughput", number(&pooled, "tps") / direct, 0.98..=1.02);
    assert_within(
        "clients",
        number(&pooled, "tps") * number(&pooled, "latency_mean_ms") / 1e3,
        39.0..=41.0,
    );
}

#[test]
fn skew_makes_updates_wait_for_each_other() {
    let waits = |skew: &str| {
        let keys = format!(
            r#"tables: [(name: "t", rows: 1000, spare_rows: 50, {skew})], transactions: [(name: "u", statements: [(execute_us: 9, steps: [Update(table: "t")])])]"#
        );
        with_workload(&keys, "--clients 8").json()["points"][0]["backend_us"]["Lock:transactionid"]
            .as_f64()
            .unwrap_or(0.0)
    };
    assert!(waits("skew: (rows: 0.00002, visits: 0.9)") > 100.0 && waits("") < 5.0);
}

#[test]
fn an_extra_lock_caps_throughput_at_its_hold_time_unless_it_is_shared_or_split() {
    let tps = |extra: &str| {
        let keys = format!(
            r#"extras: [(name: "x", hold_us: 100, {extra})], tables: [], transactions: [(name: "s", statements: [(execute_us: 1)])]"#
        );
        with_workload(&keys, "--clients 4 --set core_speed=1 --set crowding=0").tps("18", 4)
    };
    for kind in ["kind: LwLock", "kind: Spinlock", "kind: Page"] {
        assert_within(kind, tps(kind), 6000.0..=10_000.0);
    }
    assert_within("half as often", tps("kind: LwLock, per_statement: 0.5"), 12_000.0..=22_000.0);
    for free in ["kind: LwLock, mode: Shared", "kind: LwLock, partitions: 100", "kind: Counter"] {
        assert!(tps(free) > 18_000.0, "{free}");
    }
}

#[test]
fn a_long_transaction_sends_readers_to_pg_subtrans_until_17_has_room_for_it() {
    let desk = Desk::after("subtransaction-overflow --clients 44 --runs 1");
    let [plain, long, cached] =
        ["16", "16, long transaction", "17, long transaction"].map(|variant| desk.tps(variant, 44));
    assert!(long < 0.5 * plain && cached > 1.5 * long, "{plain} {long} {cached}");
    assert!(number(&desk.lock("16, long transaction", 44, "SubtransControlLock"), "blk") > 0.5);
}

#[test]
fn a_confined_server_runs_like_a_machine_of_that_size() {
    let desk = Desk::new();
    desk.write("half.ron", r#"(format: 1, like: "haswell-48", topology: (sockets: 2, cores_per_cache: 12, threads_per_core: 2))"#);
    let tps = |options: &str| {
        desk.succeed(&format!("run --clients 96 --runs 1 --set transactions=6000 {options}"));
        assert_within("busy", number(&desk.row("results.csv", "18", 96), "cpus_busy"), 0.95..=1.0);
        desk.tps("18", 96)
    };
    let half = tps("--machine half.ron");
    assert_within("two sockets", tps("--machine haswell-48 --set sockets=2") / half, 0.97..=1.03);
    assert_within("six cores", tps("--machine haswell-48 --set cores=6") / half, 0.24..=0.32);
    let outcome = desk.pgcurve("run --machine haswell-48 --set sockets=5");
    assert!(
        outcome.status == 2
            && outcome.stderr.contains("cannot use 5 sockets: the machine has only 4")
    );
}

#[test]
fn a_sweep_puts_a_setting_on_the_x_axis() {
    let desk = Desk::after(&format!("{SMALL} --postgres 13,18 --clients 8 --sweep cores=1,2,4"));
    let rows = desk.table("results.csv");
    assert_eq!(
        (rows.len(), &*rows[4]["swept_setting"], &*rows[4]["swept_value"]),
        (6, "cores", "2")
    );
    assert!(number(&rows[5], "tps") > 2.5 * number(&rows[3], "tps"));
    assert_eq!(desk.row("comparison.csv", "18 cores=2", 8)["base"], "13 cores=2");
    assert!(desk.read("results/scaling.svg").contains("cores, with 8 clients"));
}
