//! pgcurve replaces or removes only what it wrote and nobody has changed since.

use std::collections::BTreeSet;
use std::fs;

use crate::{Desk, rows};

const BRIEF: &str = "--machine laptop-4 --clients 1 --runs 1 --set transactions=50 --jobs 1";
const MAP: &str = "map --machine laptop-4 --workload select-only --clients 1 --runs 5 \
                   --set transactions=50 --patch cpu_factor=2 --jobs 1";
const STATEMENTS: &str = "query,calls,total_exec_time\nUPDATE carts SET a = $1,9,1\n";

fn desk_with_inputs() -> Desk {
    let desk = Desk::new();
    desk.write("runs.csv", "clients,tps\n1,9000\n");
    desk.write("statements.csv", STATEMENTS);
    desk.write("lscpu.txt", include_str!("../seeds/lscpu.txt"));
    desk.succeed(&format!("run {BRIEF} --shard 1/1 --out shard"));
    let tps = &rows(desk.path("shard/results.csv"))[0]["tps"];
    let variant = format!(r#"(name: "a", measured: [(clients: 1, tps: {tps})])"#);
    let load = r#"machine: "laptop-4", clients: [1], runs: 1, set: { transactions: 50 }"#;
    desk.write("study.ron", format!("(format: 1, {load}, variants: [{variant}])"));
    desk
}

/// Each with one of the files that it writes.
fn commands_with_a_folder() -> [(String, &'static str); 9] {
    [
        (format!("run {BRIEF}"), "report.html"),
        (format!("run {BRIEF} --trace"), "trace.json"),
        (format!("run {BRIEF} --shard 1/2"), "shard-1-of-2.json"),
        (format!("explain {BRIEF}"), "results.csv"),
        (format!("capacity {BRIEF} --p99 5ms"), "capacity.csv"),
        (MAP.to_owned(), "map.txt"),
        (format!("{MAP} --shard 1/2"), "shard-1-of-2.map.json"),
        ("merge shard".to_owned(), "results.json"),
        ("validate study.ron --jobs 1".to_owned(), "study/summary.txt"),
    ]
}

fn commands_with_a_file() -> [String; 3] {
    [
        "machine import lscpu.txt".to_owned(),
        format!("calibrate {BRIEF} --fit core_speed --measured runs.csv"),
        format!("import statements.csv {BRIEF}"),
    ]
}

#[track_caller]
fn said_by(desk: &Desk, command: &str) -> String {
    let outcome = desk.pgcurve(command);
    assert_eq!(outcome.status, 0, "{command}: {}", outcome.stderr);
    outcome.stderr
}

fn copies_in(desk: &Desk, folder: &str) -> Vec<String> {
    desk.files(folder).into_keys().filter(|name| name.ends_with(".old")).collect()
}

#[test]
fn a_file_that_is_foreign_or_edited_is_kept_by_every_command() {
    let desk = desk_with_inputs();
    let in_folders =
        commands_with_a_folder().into_iter().zip(0..).map(|((command, file), number)| {
            (format!("{command} --out out{number}"), format!("out{number}/{file}"))
        });
    let alone = commands_with_a_file().into_iter().zip(0..).map(|(command, number)| {
        (format!("{command} --out file{number}.ron"), format!("file{number}.ron"))
    });
    for (command, file) in in_folders.chain(alone) {
        desk.write(&file, "mine");
        assert!(
            said_by(&desk, &command).contains(&format!("is kept as {file}.1.old")),
            "{command}"
        );
        assert!(!said_by(&desk, &command).contains("is kept"), "{command}");
        let written = desk.read(&file);
        desk.write(&file, format!("{written}// edited\n"));
        assert!(
            said_by(&desk, &command).contains(&format!("is kept as {file}.2.old")),
            "{command}"
        );
        assert_eq!(desk.read(&format!("{file}.1.old")), "mine");
        // A kept scenario names the workload that was kept with it.
        let kept =
            desk.read(&format!("{file}.2.old")).replace("workload.ron.2.old", "workload.ron");
        assert_eq!(kept, format!("{written}// edited\n"));
        assert_eq!(desk.read(&file), written);
    }
}

#[test]
fn what_would_only_be_removed_is_left_alone_unless_it_is_pgcurves() {
    let desk = Desk::new();
    desk.succeed(&format!("capacity {BRIEF} --p99 5ms"));
    desk.write("results/capacity.csv", "edited");
    desk.write("results/trace.json", "mine");
    let said = said_by(&desk, &format!("run {BRIEF}"));
    assert!(said.contains("results/trace.json is not from this command"), "{said}");
    assert_eq!(
        ["results/capacity.csv", "results/trace.json"].map(|it| desk.read(it)),
        ["edited", "mine"]
    );
    assert!(!desk.path("results/latency.csv").exists() && copies_in(&desk, "results").is_empty());
}

#[test]
fn pgcurves_own_files_are_replaced_without_a_trace_even_after_a_move() {
    let desk = desk_with_inputs();
    desk.succeed(&format!("run {BRIEF} --seed 2 --trace"));
    fs::rename(desk.path("results"), desk.path("moved")).unwrap();
    for folder in ["moved", "fresh"] {
        desk.succeed(&format!("run {BRIEF} --out {folder}"));
    }
    assert!(desk.files("moved") == desk.files("fresh"));
    assert!(desk.files("moved/.pgcurve") == desk.files("fresh/.pgcurve"));

    let before: BTreeSet<String> = desk.files("").into_keys().collect();
    desk.succeed("machine import --out m.ron");
    desk.succeed("machine import lscpu.txt --out m.ron");
    assert_eq!(
        Vec::from_iter(desk.files("").into_keys().filter(|it| !before.contains(it))),
        ["m.ron"]
    );
    assert!(!desk.path(".pgcurve").exists());
}

#[test]
fn a_crash_between_two_files_leaves_both_known() {
    let desk = Desk::after(BRIEF);
    desk.succeed(&format!("run {BRIEF} --seed 2 --out next"));
    for name in desk.files("next/.pgcurve").into_keys() {
        desk.write(&format!("results/.pgcurve/{name}"), "");
    }
    desk.write("results/results.csv", desk.read("next/results.csv"));
    desk.succeed(&format!("run {BRIEF} --seed 3"));
    assert_eq!(copies_in(&desk, "results"), [""; 0]);
}

#[test]
fn shards_that_write_to_one_folder_at_once_know_each_others_files() {
    let desk = Desk::new();
    desk.write("results/results.csv", "mine");
    for seed in 1..=2 {
        std::thread::scope(|scope| {
            for number in 1..=4 {
                let (desk, shard) =
                    (&desk, format!("run {BRIEF} --seed {seed} --shard {number}/4"));
                scope.spawn(move || desk.succeed(&shard));
            }
        });
    }
    desk.succeed("merge results");
    // Each shard reserves a number for it, and any of them may be the one that moves it.
    let copies = Vec::from_iter(copies_in(&desk, "results"));
    assert!(copies.len() == 1 && copies[0].starts_with("results.csv."), "{copies:?}");
    assert_eq!(desk.read(&format!("results/{}", copies[0])), "mine");
}

#[cfg(unix)]
#[test]
fn links_and_read_only_files_are_the_users() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let desk = Desk::after(BRIEF);
    fs::rename(desk.path("results/report.html"), desk.path("published.html")).unwrap();
    symlink("../published.html", desk.path("results/report.html")).unwrap();
    symlink("nowhere", desk.path("results/mail.txt.1.old")).unwrap();
    fs::set_permissions(desk.path("results/mail.txt"), fs::Permissions::from_mode(0o444)).unwrap();
    let (report, mail) = (desk.read("published.html"), desk.read("results/mail.txt"));
    for seed in 2..=3 {
        desk.succeed(&format!("run {BRIEF} --seed {seed}"));
    }
    assert_eq!(copies_in(&desk, "results"), ["mail.txt.2.old", "report.html.2.old"]);
    assert!(desk.path("results/report.html.2.old").is_symlink());
    assert!(desk.read("published.html") == report && desk.read("results/mail.txt.2.old") == mail);

    symlink("published.html", desk.path("link.ron")).unwrap();
    let refusal = desk.pgcurve("machine import --out link.ron");
    assert!(refusal.status == 2 && refusal.stderr.contains("is a link"), "{}", refusal.stderr);
}

#[test]
fn an_out_that_takes_no_files_is_refused_before_the_work() {
    let desk = desk_with_inputs();
    let refused = |command: &str, limit: &str| {
        let outcome = desk.pgcurve_after(limit, command);
        let is_first =
            outcome.stdout.is_empty() && outcome.stderr.starts_with("error: cannot write to");
        assert!(outcome.status == 2 && is_first, "{command}: {}", outcome.stderr);
    };
    let in_folders = commands_with_a_folder().map(|it| it.0).into_iter();
    for command in in_folders.chain(commands_with_a_file()) {
        refused(&format!("{command} --out runs.csv/out"), ":");
        // A cap on a file's size fails a write as a full disk does, even for root.
        refused(&format!("{command} --out new/out"), "trap '' XFSZ; ulimit -f 0");
        assert!(!desk.path("new").exists(), "{command}");
    }
    desk.write("results/report.html/notes.txt", "mine");
    refused(&format!("run {BRIEF}"), ":");
}

#[test]
fn init_replaces_nothing_and_leaves_nothing_half_written() {
    let desk = Desk::new();
    assert_eq!(desk.pgcurve_after("trap '' XFSZ; ulimit -f 0", "init").status, 2);
    assert!(desk.files("").is_empty());
    desk.write("scenario.ron", "mine");
    assert_eq!(desk.pgcurve("init").status, 2);
    assert_eq!(desk.read("scenario.ron"), "mine");
}

#[test]
fn each_pair_that_import_keeps_runs_with_its_own_workload() {
    let desk = Desk::new();
    let import = |table: &str, seed: u32| {
        desk.write("statements.csv", STATEMENTS.replace("carts", table));
        desk.succeed(&format!("import statements.csv {BRIEF} --seed {seed} --out shop/s.ron"));
    };
    import("carts", 1);
    // Only the scenario changes, then only the workload, and then both.
    import("carts", 2);
    import("items", 2);
    desk.write("shop/s.ron", desk.read("shop/s.ron").replace("\"s.work", "\"./s.work"));
    import("users", 3);
    for (number, table) in (1..).zip(["carts", "carts", "items"]) {
        let (scenario, workload) =
            (format!("s.ron.{number}.old"), format!("s.workload.ron.{number}.old"));
        assert!(desk.read(&format!("shop/{scenario}")).contains(&format!("{workload}\"")));
        assert!(desk.read(&format!("shop/{workload}")).contains(table));
        desk.succeed(&format!("run shop/{scenario} --jobs 1"));
        let record = desk.read("results/results.json");
        assert!(record.contains(table) && !record.contains("users"), "{scenario}");
    }
}

#[test]
fn import_does_not_read_the_copies_in_a_folder() {
    let desk = Desk::new();
    desk.write("shop/statements.csv", STATEMENTS);
    desk.write("shop/statements.csv.1.old", STATEMENTS.replace("carts", "items"));
    desk.succeed(&format!("import shop {BRIEF} --out s.ron"));
    assert!(!desk.read("s.workload.ron").contains("items"));
}

#[test]
fn a_folder_of_the_user_s_beside_the_results_is_no_obstacle() {
    let desk = Desk::new();
    for out in ["results/trial", "results"] {
        desk.succeed(&format!("run --clients 1 --runs 1 --set transactions=50 --out {out}"));
    }
    assert_eq!(desk.read("results/trial/results.csv"), desk.read("results/results.csv"));
}
