//! `pgcurve machine`.

use std::path::PathBuf;

use serde_json::Value;

use crate::{Desk, assert_within};

const SUMMARY: &str = "Architecture: x86_64\nCPU(s): 32\nOn-line CPU(s) list: 0-31\nThread(s) per core: 2\n\
    Core(s) per socket: 8\nSocket(s): 2\nNUMA node(s): 2\nVendor ID: GenuineIntel\nCPU family: 6\nModel: 79\n\
    Model name: Xeon \"test\" @ 2.10GHz\nL2 cache: 4 MiB (16 instances)\nL3 cache: 40 MiB (2 instances)\n";

fn imported(files: &[&str]) -> Value {
    let desk = Desk::new();
    let names: Vec<String> = (0..files.len()).map(|number| format!("file{number}")).collect();
    names.iter().zip(files).for_each(|(name, text)| desk.write(name, text));
    desk.succeed(&format!("machine import {} --out m.ron", names.join(" ")));
    serde_json::from_str(&desk.succeed("machine show m.ron --json")).unwrap()
}

fn counts(machine: &Value) -> [u64; 4] {
    ["sockets", "nodes", "cores", "cpus"].map(|key| machine[key].as_u64().unwrap())
}

fn cost(machine: &Value, key: &str) -> f64 {
    machine["costs"][key]["value"].as_f64().unwrap()
}

/// Two threads a core, numbered after the cores, and four cores a socket.
fn matrix(sockets: usize, cell: impl Fn(usize, usize, f64) -> String, separator: &str) -> String {
    let cores = 4 * sockets;
    let ns = |a: usize, b: usize| match (a % cores, b % cores) {
        (a, b) if a == b => 8.5,
        (a, b) if a / 4 == b / 4 => 40.5,
        (a, b) if (a / 4).abs_diff(b / 4) == 2 => 200.5,
        _ => 130.5,
    };
    let row = |a: usize| {
        (0..2 * cores).map(|b| cell(a, b, ns(a, b))).collect::<Vec<_>>().join(separator) + "\n"
    };
    (0..2 * cores).map(row).collect()
}

#[test]
#[ignore = "needs the published tables"]
fn every_sample_has_its_published_counts() {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/hardware/samples");
    let answers = std::fs::read_to_string(folder.join("SOURCES.md")).unwrap();
    let mut tried = 0;
    for cells in answers.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>()) {
        let (path, expected) = match cells[..] {
            [_, file, sockets, nodes, cores, cpus, ..] if file.ends_with(".txt") => {
                (folder.join(file), [sockets, nodes, cores, cpus])
            }
            [_, file, cpus, cores, _, sockets, ..] if file.ends_with(".csv") => {
                (folder.join("core-to-core").join(file), [sockets, "-", cores, cpus])
            }
            _ => continue,
        };
        let found = counts(&imported(&[&std::fs::read_to_string(&path).unwrap()]));
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(found, wanted)| wanted == "-" || found.to_string() == wanted),
            "{path:?}: {found:?}"
        );
        tried += 1;
    }
    assert_eq!(tried, 20);
}

#[test]
fn a_summary_gives_the_shape_the_caches_and_the_clock() {
    let machine = imported(&[SUMMARY]);
    assert_eq!(counts(&machine), [2, 2, 16, 32]);
    assert_eq!(
        ["private_cache_kb", "shared_cache_mb"].map(|key| cost(&machine, key)),
        [256.0, 20.0]
    );
    // One core alone is taken to boost by 30% over the rated clock.
    let boost_ghz = cost(&machine, "clock_ghz") * (1.0 + cost(&machine, "clock_drop"));
    assert_within("boost over rated", boost_ghz / 2.1, 1.299..=1.301);
    assert_eq!(machine["description"], "Xeon \"test\" @ 2.10GHz");
    assert!(machine["costs"]["core_speed"]["origin"].as_str().unwrap().contains("score"));
}

#[test]
fn only_online_cpus_count() {
    let half = SUMMARY
        .replace("list: 0-31", "list: 0-15\nOff-line CPU(s) list: 16-31")
        .replace("core: 2", "core: 1");
    assert_eq!(counts(&imported(&[&half])), [2, 2, 16, 16]);
    let table = "CPU NODE SOCKET CORE L1d:L1i:L2:L3 ONLINE\n0 0 0 0 0:0:0:0 yes\n1 0 0 0 0:0:0:0 yes\n2 0 0 1 1:1:1:0 yes\n3 - - - - no\n";
    let machine = imported(&[table]);
    assert_eq!(
        (counts(&machine), &machine["topology"]["offline"]),
        ([1, 1, 2, 3], &serde_json::json!([3]))
    );
}

#[test]
fn a_matrix_gives_the_latencies_and_the_links_however_it_is_saved() {
    let forms = [
        matrix(4, |a, b, ns| if b < a { ns.to_string() } else { String::new() }, ","),
        matrix(4, |a, b, ns| if b > a { ns.to_string() } else { String::new() }, ","),
        matrix(
            4,
            |a, b, ns| if a == b { "0".to_owned() } else { ns.to_string().replace('.', ",") },
            ";",
        ),
    ];
    for form in forms {
        let machine = imported(&[&form]);
        assert_eq!(counts(&machine), [4, 4, 16, 32]);
        assert_eq!(
            ["same_cache_ns", "one_hop_ns", "extra_hop_ns"].map(|key| cost(&machine, key)),
            [40.5, 130.5, 70.0]
        );
        assert_eq!(
            machine["topology"]["links"],
            serde_json::json!([[0, 1], [0, 3], [1, 2], [2, 3]])
        );
    }
}

#[test]
fn files_that_are_cut_or_of_two_machines_are_refused() {
    let desk = Desk::new();
    desk.write("m.ron", "kept");
    desk.write("summary", SUMMARY);
    desk.write("cut", &SUMMARY[..SUMMARY.find("Socket").unwrap()]);
    desk.write("numactl", "available: 2 nodes (0-1)\nnode 0 cpus: 0 1\nnode 1 cpus: 2 3\n");
    desk.write("numactl-cut", "available: 2 nodes (0-1)\nnode 0 cpus: 0 1\n");
    desk.write("matrix-cut", ",,,,\n30,,,,\n30,30,,,\n");
    desk.write("matrix-stained", ",,,\n30,,,\nn/a,30,,\n30,30,30,\n");
    desk.write("letter", "Dear all,\n");
    let cases = [
        ("cut", "not all there"),
        ("summary numactl", "4 CPUs, where the rest counts 32"),
        ("numactl-cut", "2 nodes are available, but 1 are listed"),
        ("matrix-cut", "3 rows and 5 columns"),
        ("matrix-stained", "n/a"),
        ("letter", "not the output of lscpu"),
        ("m.ron", "one of the inputs"),
    ];
    for (files, cause) in cases {
        let outcome = desk.pgcurve(&format!("machine import {files} --out m.ron"));
        assert!(
            outcome.status == 2 && outcome.stderr.contains(cause),
            "{files}: {}",
            outcome.stderr
        );
    }
    assert_eq!(desk.read("m.ron"), "kept");
}

#[test]
fn this_computer_can_be_imported_and_run() {
    let desk = Desk::new();
    assert!(desk.succeed("machine import --out me.ron").contains("assumed"));
    desk.succeed("run --machine me.ron --clients 1 --runs 1");
    assert!(desk.tps("18", 1) > 1000.0);
}

#[test]
fn a_spoilt_row_is_refused_and_colours_are_ignored() {
    let table = include_str!("../seeds/lscpu-p.txt");
    let matrix = include_str!("../seeds/latency.csv");
    let spoilt = ["", "n/a", "１"].map(|cell| table.replace("\n1,", &format!("\n{cell},")));
    for text in spoilt.into_iter().chain([matrix.replace("120.25", "#DIV/0!")]) {
        let desk = Desk::new();
        desk.write("in.txt", text);
        let outcome = desk.pgcurve("machine import in.txt --out box.ron");
        assert!(outcome.status == 2 && outcome.stderr.contains("in.txt:3:"), "{}", outcome.stderr);
    }
    let summary = include_str!("../seeds/lscpu.txt");
    let coloured = summary.replace("Model name", "\x1b[01;31m\x1b[KModel name\x1b[m");
    assert_eq!(imported(&[&coloured]), imported(&[summary]));
    assert_eq!(imported(&[&format!("```\n{matrix}```\n")]), imported(&[matrix]));
}
