//! What a developer gets from one command about a patch.

use crate::{Desk, assert_within, number};

#[test]
fn a_patch_on_run_gives_a_verdict_a_panel_of_gains_and_commands_for_a_real_machine() {
    let desk = Desk::after(
        "--machine milan-2 --workload key-update --clients 1,2 --set transactions=300 --patch synchronous_commit=off",
    );
    assert!(desk.tps("patched", 1) > desk.tps("18", 1));
    assert!(desk.read("results/scaling.svg").contains("Gain over 18"));
    assert!(desk.read("results/mail.txt").starts_with("In the simulation, patched is up to"));

    let desk = Desk::after(
        "--machine milan-2 --clients 2 --scale 3 --set transactions=300 --patch NUM_XLOGINSERT_LOCKS=32",
    );
    let mail = desk.read("results/mail.txt");
    assert!(mail.contains("wal_insert_locks=32") && !mail.contains("-0.0 "), "{mail}");
    assert!(mail.contains("pgbench -i -s 3\npgbench -b select-only -M simple -c 1"), "{mail}");
    assert!(desk.succeed("list settings").contains("NUM_LOCK_PARTITIONS"));
}

#[test]
fn the_range_of_a_gain_from_one_short_run_holds_that_run_s_noise() {
    let desk = Desk::after(
        "--machine laptop-4 --workload tpcb-like --scale 1 --clients 8 --runs 1 --set transactions=50 --patch cpu_factor=1.001",
    );
    let precision = desk.json()["points"][0]["precision"].as_f64().unwrap();
    let gain = &desk.table("comparison.csv")[0];
    let reach = number(gain, "range_high_percent") - number(gain, "gain_percent");
    assert!(reach >= 100.0 * precision, "{reach} and {precision}");
}

#[test]
fn a_map_finds_the_workload_that_a_patch_is_for() {
    let desk = Desk::new();
    let printed = desk.succeed(
        "map --machine milan-2 --clients 2 --quick --set transactions=150 --patch partition_execute_us=50",
    );
    let cells = desk.table("map.csv");
    let worst = cells
        .iter()
        .rfind(|cell| cell["verdict"] == "slower" && cell["clients"] == "2")
        .expect(&printed);
    assert!(["lock manager", "many partitions"].contains(&&*worst["workload"]), "{printed}");

    let closer = worst["command"].replacen("pgcurve explain", "run", 1);
    desk.succeed(&closer);
    let gain = 100.0 * (desk.tps("patched", 2) / desk.tps("18", 2) - 1.0);
    assert_within("the cell's gain", gain / number(worst, "gain_percent"), 0.9..=1.1);
}

#[test]
fn an_extra_is_used_once_at_each_pass_of_its_place() {
    let desk = Desk::new();
    let extra = |at: &str| format!(r#"(name: "{at}", kind: LwLock, at: {at}),"#);
    let extras = ["BufferHit", "WalInsert", "Snapshot", "Commit"].map(extra).concat();
    desk.write("s.ron", format!(r#"(format: 1, workload: "simple-update", extras: [{extras}])"#));
    desk.succeed("run s.ron --machine milan-2 --clients 1 --runs 1 --set transactions=400");
    let uses = |lock: &str, column: &str| number(&desk.lock("18", 1, lock), column);
    assert_within("commits", uses("Commit", "exacq"), 0.99..=1.01);
    assert_within(
        "records",
        uses("WalInsert", "exacq") / uses("WALInsertLock", "exacq"),
        0.95..=1.05,
    );
    assert_within("hits", uses("BufferHit", "exacq") / uses("BufMappingLock", "shacq"), 0.9..=1.0);
    assert!(uses("Snapshot", "exacq") >= 3.0);
}

const BRIEFLY: &str = "--machine milan-2 --clients 2 --set transactions=100";

#[test]
fn the_commands_for_a_real_machine_have_the_load_and_the_patch_and_name_what_they_lack() {
    let load = "--workload tpcb-like --scale 2 --threads 1 --set unlogged_tables=on --set rate=100 \
                --set reconnect=on --set extra_indexes=3 --set autovacuum=off";
    let patch = "--patch huge_pages=on --patch protocol=extended";
    let mail = Desk::after(&format!("{BRIEFLY} {load} {patch}")).read("results/mail.txt");
    for line in [
        "# autovacuum = off",
        "# with the patch: huge_pages = on",
        "# simulated, and not set up here: extra_indexes=3",
        "pgbench -i -s 2 --unlogged-tables",
        "pgbench -b tpcb-like -M simple -c 2 -j 1 -T 60 -R 100 -C",
        "pgbench -b tpcb-like -M extended -c 2 -j 1 -T 60 -R 100 -C",
    ] {
        assert!(mail.lines().any(|it| it == line), "{line}\n{mail}");
    }
}

#[test]
fn a_mail_carries_scripts_and_extras_and_takes_no_file_for_a_built_in_workload() {
    let desk = Desk::new();
    desk.write("mine.sql", "SELECT\n1 AS\nEOF\n;\n");
    desk.succeed(&format!("run {BRIEFLY} --script mine.sql --patch cpu_factor=2"));
    let mail = desk.read("results/mail.txt");
    assert!(mail.contains("<<'EOFF'\nSELECT\n1 AS\nEOF\n;\nEOFF\n"), "{mail}");

    let extra = r#"extras: [(name: "hits", kind: Spinlock, at: BufferHit)]"#;
    desk.write("s.ron", format!(r#"(format: 1, variants: [(name: "a"), (name: "b", {extra})])"#));
    desk.write("select-only.ron", include_str!("../../scenarios/workloads/wal-heavy.ron"));
    desk.succeed(&format!("run s.ron {BRIEFLY} --workload select-only.ron"));
    let mail = desk.read("results/mail.txt");
    assert!(mail.contains("Spinlock") && mail.contains(" BufferHit"), "{mail}");
    assert!(!mail.contains("pgbench -b"), "{mail}");

    desk.succeed(&format!("run s.ron {BRIEFLY}"));
    let mail = desk.read("results/mail.txt");
    let carried = mail.split("\n\n").find(|it| it.starts_with("(format")).expect(&mail);
    assert!(carried.lines().all(|line| line.len() <= 72), "{carried}");
    let first = desk.read("results/results.csv");
    desk.write("s.ron", carried);
    desk.succeed(&format!("run s.ron {BRIEFLY}"));
    assert_eq!(desk.read("results/results.csv"), first);
}

#[test]
fn the_mail_of_a_single_curve_carries_its_script_and_the_terminal_opens_with_the_answer() {
    let desk = Desk::new();
    desk.write("s.sql", "SELECT abalance FROM pgbench_accounts WHERE aid = :aidd;");
    let printed = desk.succeed("run --script s.sql --machine laptop-4 --clients 1,2 --runs 1");
    assert!(printed.lines().nth(2).unwrap().starts_with("The highest throughput is"), "{printed}");
    assert!(printed.contains("nothing sets :aidd"), "{printed}");
    let mail = desk.read("results/mail.txt");
    assert!(mail.contains("WHERE aid = :aidd;") && mail.contains("-c 2 -j 2"), "{mail}");
}

#[test]
fn a_map_sets_nothing_that_the_patch_sets_and_names_what_it_does_set() {
    let printed = Desk::new()
        .succeed(&format!("map {BRIEFLY} --workload select-only --patch protocol=simple"));
    assert!(printed.contains("With one client"), "{printed}");
    assert!(printed.contains("log_flush_us=20") && !printed.contains("prepared"), "{printed}");
}

#[test]
fn a_map_has_no_workload_twice_and_tries_every_machine_before_it_says_that_nothing_is_reached() {
    let desk = Desk::new();
    let printed = desk.succeed(&format!("map {BRIEFLY} --quick --patch shared_buffers=256MB"));
    assert!(!printed.contains("replacement"), "{printed}");

    let machines = "--machine laptop-4,renoir-8,raspberry-pi-5 --clients 16 --set transactions=60";
    desk.succeed(&format!("map {machines} --runs 5 --patch spin_read_first_on_arm=off"));
    assert!(desk.table("map.csv").iter().any(|cell| cell["pairs"] != "1"));
}

#[test]
fn the_commands_load_as_many_rows_as_were_simulated() {
    let mail = |workload: &str| {
        Desk::after(&format!("{BRIEFLY} --workload {workload} --scale 3")).read("results/mail.txt")
    };
    assert!(mail("savepoints").contains("-v scale=3 "));
    assert!(mail("key-select").contains("-v scale=100 "));
}

#[test]
fn explain_opens_with_the_gain_of_a_patch() {
    let printed = Desk::new().succeed(&format!("explain {BRIEFLY} --patch cpu_factor=3"));
    assert!(
        printed.contains("patched is up to") && printed.contains("% slower than 18"),
        "{printed}"
    );
}

#[test]
fn a_map_without_a_sure_result_still_carries_its_script_and_machine_and_has_no_load_twice() {
    let desk = Desk::new();
    desk.write("s.sql", "SELECT 42;");
    desk.write("m.ron", r#"(format: 1, like: "milan-2")"#);
    let printed = desk.succeed(
        "map --machine m.ron --script s.sql --set transactions=60 --patch cpu_factor=1.001",
    );
    assert!(printed.contains("SELECT 42;") && printed.contains(r#"like: "milan-2""#), "{printed}");
    let loads = Vec::from_iter(desk.table("map.csv").iter().map(|it| it["clients"].clone()));
    assert_eq!(loads, ["1", "2", "3", "8"]);
}

#[test]
fn the_best_and_the_worst_case_are_each_confirmed_among_their_own_idle_connections() {
    let desk = Desk::after(&format!("{BRIEFLY} --postgres 13,14 --protocol prepared --idle 0,500"));
    let mail = desk.read("results/mail.txt");
    assert!(mail.contains("case of 0 idle") && mail.contains("case of 500 idle"), "{mail}");
    assert_eq!(mail.matches("idle.sql -c 500").count(), 1, "{mail}");
}
