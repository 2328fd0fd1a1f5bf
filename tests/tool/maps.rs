//! `pgcurve map` on small grids. Those of history are in `long`.

use crate::resuming::kill_after;
use crate::{Desk, number};

const SMALL: &str = "map --machine laptop-4,milan-2 --clients 1,8 --quick --set transactions=300";

#[test]
fn a_map_finds_a_loss_probes_around_it_and_repeats_from_its_own_text() {
    let desk = Desk::new();
    let printed = desk.succeed(&format!("{SMALL} --workload select-only --patch cpu_factor=3"));
    let cells = desk.table("map.csv");
    assert!(
        cells
            .iter()
            .all(|cell| cell["verdict"] == "slower" && number(cell, "gain_percent") > -67.0),
        "{printed}"
    );
    assert!(cells.iter().any(|cell| cell["clients"] == "3"), "{printed}");
    let worst = cells.iter().map(|cell| number(cell, "gain_percent")).fold(0.0, f64::min);
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains(&format!("worst regression is {}", worst.ceil()))
            && words.contains("cpu_factor=3"),
        "{words}"
    );
    let text = desk.read("results/map.txt");
    assert!(text.lines().all(|line| line.chars().count() <= 72), "{text}");
    let command = text.rsplit("\n\n").next().unwrap().replace('\\', "");
    desk.succeed(&format!(
        "{} --jobs 1 --out again",
        command.trim().strip_prefix("pgcurve").unwrap()
    ));
    assert!(desk.files("again") == desk.files("results"));
}

#[test]
fn a_scenario_s_own_title_is_kept_though_it_names_the_machine() {
    let desk = Desk::new();
    desk.write("s.ron", r#"(format: 1, title: "Mine on milan-2", machine: "milan-2")"#);
    let grid = "--machine milan-2 --clients 1 --workload select-only --set transactions=50";
    assert!(desk.succeed(&format!("map s.ron {grid} --patch cpu_factor=2")).contains("Mine on"));
    let untitled = desk.succeed(&format!("map {grid} --patch cpu_factor=2"));
    let [verdict, title, ..] = untitled.split("\n\n").collect::<Vec<_>>()[..] else { panic!() };
    assert!(verdict.starts_with("The patch wins in none") && title.starts_with("cpu_factor=2"));
}

#[test]
fn a_patch_that_a_workload_never_reaches_costs_one_pair_of_runs() {
    let desk = Desk::new();
    desk.succeed("map --machine milan-2 --clients 4 --quick --set transactions=200 --patch wal_reserve_lock_free=on");
    let pairs: Vec<(String, bool)> = desk
        .table("map.csv")
        .iter()
        .filter(|cell| cell["clients"] == "4")
        .map(|cell| (cell["workload"].clone(), cell["pairs"] == "1"))
        .collect();
    assert_eq!(
        pairs[..3],
        [("reads".to_owned(), true), ("writes".to_owned(), false), ("hot rows".to_owned(), false)]
    );
    assert!(desk.read("results/map.txt").contains("is a sketch"));
}

#[test]
fn shards_and_a_resumed_map_give_the_same_bytes() {
    let (desk, map) = (Desk::new(), format!("{SMALL} --workload key-update --postgres 13,14"));
    kill_after(&desk, &map, 1);
    assert!(desk.pgcurve(&map).stderr.contains("resuming"));
    for shard in [1, 2] {
        desk.succeed(&format!("{map} --shard {shard}/2 --out {shard}"));
    }
    assert!(desk.pgcurve("merge 1").stderr.contains("shard 2/2 is missing"));
    desk.succeed("merge 2 1 --out merged");
    assert!(desk.files("merged") == desk.files("results"));
}

#[test]
fn what_is_not_two_builds_is_refused() {
    for (options, said) in [
        ("", "two builds, not 1"),
        ("--postgres 13,14 --patch fsync=off", "several variants already"),
        ("--patch fsynk=off", "--patch"),
        ("--patch fsync=off --runs 3", "needs 5 runs"),
        ("--patch fsync=off --sweep scale=1,2", "cannot also sweep"),
    ] {
        let outcome = Desk::new().pgcurve(&format!("map {options}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(said), "{}", outcome.stderr);
    }
}

#[test]
fn pages_that_a_patch_only_shifts_to_other_nodes_are_not_taken_for_its_code() {
    let grid = "map --machine skylake-48 --clients 8 --set transactions=200 --workload";
    let printed = |rest: &str| Desk::new().succeed(&format!("{grid} {rest}"));
    let is_reached = |rest: &str| !printed(rest).starts_with("No workload on this map reaches");
    assert!(!is_reached("select-only --patch wal_insert_locks=32"));
    assert!(is_reached("wal-heavy --patch wal_insert_locks=32"));
    assert!(is_reached("select-only --patch shared_memory_placement=one-node"));
    assert!(is_reached("select-only --patch local_pgprocs=on"));
}

#[test]
fn runs_that_were_cut_short_give_no_verdict_and_the_first_lines_say_so() {
    let load = "--machine milan-2 --workload tpcb-like --clients 8 --patch synchronous_commit=off";
    for length in ["", "--set transactions=5000"] {
        let desk = Desk::new();
        let printed = desk.succeed(&format!("map {load} {length} --quick --set steps_max=2000"));
        let opening = printed.split("\n\n").next().unwrap().replace('\n', " ");
        assert!(opening.contains("no steady state"), "{printed}");
        let loaded = desk.table("map.csv").into_iter().find(|it| it["clients"] == "8").unwrap();
        assert_eq!(loaded["verdict"], "no steady state");
    }
    let mail = Desk::after(&format!("{load} --set steps_max=2000")).read("results/mail.txt");
    assert!(mail.contains("gets no verdict"), "{mail}");
}

#[test]
fn a_mail_says_what_was_never_checked_and_where_it_has_no_commands() {
    let printed = Desk::new().succeed(
        "map --machine milan-2 --workload batch-readers --clients 1 --set transactions=100 --patch cpu_factor=2",
    );
    assert!(printed.replace('\n', " ").contains("real server for batch-readers"), "{printed}");
    assert!(printed.contains("no SQL of batch-readers"), "{printed}");
}
