//! Options and files mean with a build what they mean to pgbench, to psql and to the written model.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use super::{SMALL, installed};
use crate::{Desk, assert_within, number};

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn two_equal_builds_give_equal_curves_also_in_shards() {
    let desk = Desk::for_builds();
    let run = format!("run {SMALL} --clients 2 --build twin={}", installed());
    desk.really_succeed(&run);
    assert_eq!(desk.tps("twin", 2), desk.tps("pg", 2));
    for shard in ["1/2", "2/2"] {
        desk.really_succeed(&format!("{run} --shard {shard} --out shards"));
    }
    desk.succeed("merge shards --out merged");
    assert_eq!(desk.read("merged/results.csv"), desk.read("results/results.csv"));
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn a_map_plans_its_own_runs_of_two_equal_builds_and_says_that_nothing_differs() {
    let load = "--machine laptop-4 --workload select-only --scale 1 --clients 1";
    let map = format!("map {load} --build twin={}", installed());
    let printed = Desk::for_builds().really_succeed(&map);
    assert!(printed.starts_with("No workload on this map reaches the change"), "{printed}");
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn a_killed_command_resumes() {
    let desk = Desk::for_builds();
    let run = format!("run {SMALL} --clients 1,2 --jobs 1");
    let mut command = desk.command_with_cache();
    command.args(run.split_whitespace()).args(["--build", &format!("pg={}", installed())]);
    let mut child = command.current_dir(desk.path("")).stderr(Stdio::null()).spawn().unwrap();
    desk.await_saved_runs(&mut child, 1);
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = desk.really(&run);
    let said = resumed.stderr;
    assert!(resumed.status == 0 && said.contains("1 of 2 points had finished"), "{said}");
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn a_dearer_variant_is_told_where_its_time_went() {
    let desk = Desk::for_builds();
    desk.really_succeed(&format!("run {SMALL} --clients 1 --patch log_statement=all"));
    assert!(desk.tps("patched", 1) < desk.tps("pg", 1));
    let mail = desk.read("results/mail.txt");
    assert!(mail.contains("Where the time went in patched against pg"), "{mail}");
    assert!(mail.contains("# shared_buffers = enough for all the data"), "{mail}");
    let settings = &desk.json()["scenario"]["variants"][1]["settings"];
    assert!(settings["shared_buffers"].is_null() && settings["log_statement"] == "all");
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn a_lock_that_a_process_has_run_past_keeps_nobody_waiting() {
    let desk = Desk::for_builds();
    let sleeps = |more: &str| {
        let load = "--machine laptop-4 --workload tpcb-like --clients 2 --scale 1";
        desk.really_succeed(&format!("run {load} --runs 1 --set transactions=100 {more}"));
        desk.table("locks.csv").iter().map(|lock| crate::number(lock, "blk")).sum::<f64>()
    };
    let (usual, exact) = (sleeps(""), sleeps("--set step_by_step=on"));
    assert!((usual - exact).abs() <= 0.05, "{usual} and {exact}");
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn a_script_that_waits_for_the_log_is_advised_to_commit_asynchronously() {
    let desk = Desk::for_builds();
    desk.write("s.sql", "UPDATE pgbench_branches SET bbalance = bbalance + 1;");
    let said = desk.really_succeed(&format!("explain {SMALL} --clients 1 --script s.sql"));
    assert!(said.contains("--set synchronous_commit=off"), "{said}");
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn the_level_and_the_rate_reach_the_server_and_its_notices_end_nothing() {
    let desk = Desk::for_builds();
    desk.write(
        "s.sql",
        "SELECT 1 / (current_setting('transaction_isolation') = 'repeatable read')::int;
        DO 'BEGIN RAISE NOTICE ''client 0 aborted''; END';\n",
    );
    desk.really_succeed(&format!(
        "run {SMALL} --clients 2 --script s.sql --isolation repeatable-read --set rate=200"
    ));
    // Three deviations of a hundred arrivals.
    assert_within("tps", desk.tps("pg", 2), 140.0..=260.0);
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn an_init_file_keeps_its_history_and_is_loaded_again_when_its_parts_change() {
    let desk = Desk::for_builds();
    desk.write("init.sql", format!("\\i {}\n", desk.path("part.sql").display()));
    desk.write("s.sql", "SELECT ('bytes ' || pg_relation_size('t'))::int;\n");
    for (own_vacuum, bytes) in [("/*\nvacuum later */", 0), ("  VACUUM\tANALYZE t;", 8192)] {
        desk.write("part.sql", format!("CREATE TABLE t AS SELECT 1; {own_vacuum} DELETE FROM t;"));
        let said = desk.really("run --clients 1 --init init.sql --script s.sql").stderr;
        assert!(said.contains(&format!("\"bytes {bytes}\"")), "{said}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn with_a_client_for_each_cpu_none_is_ever_idle() {
    let desk = Desk::for_builds();
    desk.really_succeed(&format!("run {SMALL} --set cores=8 --clients 16 --protocol prepared"));
    let waking = desk.table("time.csv").into_iter().filter(|row| row["activity"] == "Waking");
    assert_eq!(waking.map(|row| number(&row, "us")).sum::<f64>(), 0.0);
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn builds_that_were_not_compiled_alike_are_named() {
    let desk = Desk::for_builds();
    for (name, level) in [("fast", "-O2"), ("slow", "-O0")] {
        let bin = desk.path(&format!("{name}/bin"));
        std::fs::create_dir_all(&bin).unwrap();
        for program in ["postgres", "initdb", "pgbench", "psql"] {
            symlink(format!("{}/bin/{program}", installed()), bin.join(program)).unwrap();
        }
        std::fs::write(bin.join("pg_config"), format!("#!/bin/sh\necho gcc -Wall {level}\n"))
            .unwrap();
        std::fs::set_permissions(bin.join("pg_config"), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let arguments = format!("run {SMALL} --clients 1 --build fast=fast,slow=slow");
    let outcome = desk.outcome_of(desk.command_with_cache(), &arguments);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let mail = desk.read("results/mail.txt").replace('\n', " ");
    for words in [
        "(a real build, by gcc -O2)",
        "part of any gain: fast by gcc -O2; slow by gcc -O0.",
        "slow was compiled for debugging",
    ] {
        assert!(mail.contains(words), "{words}: {mail}");
    }
    assert!(!mail.contains("fast was compiled for debugging"), "{mail}");
}

#[test]
#[ignore = "needs PostgreSQL and Valgrind"]
fn code_that_a_patch_only_moves_costs_the_same() {
    // Each function fills one line, or lies across two. Together they outgrow the cache.
    let functions = (0..1000).map(|n| {
        format!(".type f{n}, @function; f{n}: .fill 63, 1, 0x90; ret; .size f{n}, 64; .skip 64;")
    });
    let calls: String = (0..1000).map(|n| format!("call f{n};")).collect();
    let code = format!(
        r#"#include "{}"
        __asm__(".text; .balign 64; .skip " MOVED "; {} .globl walk; .type walk, @function; walk: {calls} ret; .size walk, . - walk");
        const int *pg_finfo_walk(void) {{ static const int version = 1; return &version; }}"#,
        crate::in_repository("builds/src/host/magic.h").display(),
        functions.collect::<String>(),
    );
    let desk = Desk::for_builds();
    desk.write("module.c", code);
    desk.write("walk.sql", "SELECT walk() IS NULL;\n");
    let path = desk.path("module.so").display().to_string();
    desk.write("init.sql", format!("CREATE FUNCTION walk() RETURNS int LANGUAGE c AS '{path}';"));
    let [before, after] = [64, 96].map(|bytes| {
        desk.compile_module(&path, &[&format!("-DMOVED=\"{bytes}\"")]);
        desk.really_succeed(&format!("run {SMALL} --clients 1 --init init.sql --script walk.sql"));
        desk.per_transaction("code_misses")
    });
    assert!(before > 1000.0, "{before}");
    assert_eq!(before, after);
}
