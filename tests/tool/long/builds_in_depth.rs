//! The questions that take many runs of a real build.

use crate::{Desk, assert_within, number};

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn running_past_quiet_words_gives_what_stopping_at_every_access_does() {
    let desk = Desk::for_builds();
    let load =
        "--machine westmere-80 --workload simple-update --protocol prepared --scale 2 --clients 16";
    desk.really_succeed(&format!(
        "run {load} --runs 1 --set transactions=1000 --set synchronous_commit=off --sweep step_by_step=off,on"
    ));
    let rows = desk.table("results.csv");
    let noise: f64 = rows.iter().map(|row| number(row, "precision_percent") / 100.0).sum();
    assert_within(
        "the shortcut",
        number(&rows[0], "tps") / number(&rows[1], "tps"),
        1.0 - noise..=1.0 + noise,
    );
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn explain_blames_the_log_device_and_names_functions() {
    let desk = Desk::for_builds();
    let load =
        "--machine laptop-4 --workload simple-update --scale 1 --clients 1 --set log_flush_us=5000";
    let printed = desk.really_succeed(&format!("explain {load} --runs 1 --set transactions=30"));
    assert!(crate::explaining::blamed(&desk).contains("log"), "{printed}");
    // Release 17 changed the event's capitals.
    let names_the_flush = printed.to_lowercase().contains("io:walsync");
    assert!(printed.contains("function or wait") && names_the_flush, "{printed}");
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn a_map_gives_a_setting_to_the_server() {
    let desk = Desk::for_builds();
    let load =
        "--machine laptop-4 --workload simple-update --scale 1 --clients 1 --set log_flush_us=2000";
    let printed = desk.really_succeed(&format!(
        "map {load} --runs 5 --set transactions=30 --patch synchronous_commit=off"
    ));
    assert!(printed.contains("The patch wins in 1 of 1"), "{printed}");
}

#[test]
#[ignore = "takes minutes: see `make test-long`"]
fn readers_with_a_cpu_each_leave_none_idle() {
    let desk = Desk::for_builds();
    let load =
        "--machine skylake-48 --workload select-only --protocol prepared --scale 10 --clients 96";
    desk.really_succeed(&format!("run {load} --runs 4 --set transactions=4000"));
    assert_within("busy CPUs", number(&desk.table("results.csv")[0], "cpus_busy"), 0.99..=1.01);
}
