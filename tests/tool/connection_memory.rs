//! Connections take memory from the caches, and a server that could not run gets no figure.

use crate::{Desk, assert_within, number};

const SHORT: &str = "--runs 1 --set transactions=1000";

#[test]
fn idle_connections_push_the_data_out_of_memory() {
    let reads = |idle: u32| {
        let desk = Desk::after(&format!(
            "--machine milan-2 --clients 1 --idle {idle} --set ram_gb=4 --set disk_read_us=1000 {SHORT}"
        ));
        let row = &desk.table("results.csv")[0];
        number(row, "data_disks_busy") * 32.0 / number(row, "tps") * 1e3
    };
    assert_eq!(reads(500), 0.0);
    // They leave 0.7 GB for 1.25 GB of rows and 0.2 GB of index.
    assert_within("reads a transaction", reads(1600), 0.5..=0.8);
}

#[test]
fn connections_that_cannot_fit_are_refused_by_every_question() {
    for command in [
        "run --idle 5000",
        "explain --clients 5000",
        "capacity --p99 1s --clients 5000",
        "map --patch cpu_factor=2 --clients 1,5000",
    ] {
        let desk = Desk::new();
        let outcome = desk.pgcurve(&format!("{command} --machine milan-2 --set ram_gb=4"));
        assert!(
            outcome.status == 2 && outcome.stderr.contains("would not fit in the 4 GB of milan-2"),
            "{command}: {}",
            outcome.stderr
        );
        assert!(outcome.stdout.is_empty() && !desk.path("results/results.csv").exists());
    }
}

#[test]
fn page_tables_count_unless_pages_are_huge_or_a_pool_keeps_the_backends_few() {
    let status = |options: &str| {
        let crowd = "run --machine milan-2 --scale 2000 --clients 400 --set shared_buffers=16GB";
        let outcome = Desk::new().pgcurve(&format!("{crowd} {SHORT} {options}"));
        (outcome.status, outcome.stderr.contains("page tables"))
    };
    // Each backend maps 16 GB with 32 MB, and the machine has 24 GB.
    assert_eq!(status(""), (2, true));
    assert_eq!(["--set huge_pages=on", "--set pool_size=20"].map(status), [(0, false); 2]);
}

#[test]
fn memory_that_nobody_gave_is_asked_for_where_it_matters() {
    let desk = Desk::new();
    desk.write("m.ron", "(format: 1, topology: (sockets: 1, cores_per_cache: 2))");
    let run = |options: &str| desk.pgcurve(&format!("run --clients 1 {SHORT} {options}"));
    let asked = run("--machine m.ron --scale 20000");
    assert!(asked.status == 2 && asked.stderr.contains("--set ram_gb=N"), "{}", asked.stderr);
    for options in ["--machine m.ron", "--machine m.ron --scale 20000 --set ram_gb=64"] {
        let outcome = run(options);
        assert!(outcome.status == 0 && !outcome.stdout.contains("the memory"), "{options}");
    }
    assert!(run("--machine laptop-4 --scale 20000").stdout.contains("Guess: the memory"));
}
