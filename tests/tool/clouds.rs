//! Machines by the name of their instance type or their processor, and the ranges around them.

use serde_json::Value;

use crate::{Desk, assert_within, in_repository, number, rows};

const SHORT: &str = "--runs 1 --set transactions=300";

fn shown(desk: &Desk, machine: &str) -> Value {
    serde_json::from_str(&desk.succeed(&format!("machine show {machine} --json"))).unwrap()
}

fn cost(machine: &Value, key: &str) -> f64 {
    machine["costs"][key]["value"].as_f64().unwrap()
}

#[test]
fn a_managed_database_has_the_machine_of_its_instance_type() {
    let desk = Desk::new();
    for (name, cpus, ram_gb, processor) in [
        ("r7g.16xlarge", 64, 512.0, "neoverse-v1"),
        ("db.r6i.4xlarge", 16, 128.0, "ice-lake"),
        ("n2-standard-64", 64, 256.0, "skylake"),
        ("db-perf-optimized-N-8", 8, 64.0, "skylake"),
        ("GP_Standard_D96as_v5", 96, 384.0, "zen3"),
    ] {
        let machine = shown(&desk, name);
        assert_eq!(
            (machine["cpus"].as_u64(), cost(&machine, "ram_gb")),
            (Some(cpus), ram_gb),
            "{name}"
        );
        assert_eq!(
            (machine["processor"].as_str(), cost(&machine, "guest")),
            (Some(processor), 1.0),
            "{name}"
        );
    }
    assert_eq!(cost(&shown(&desk, "c5d.metal"), "guest"), 0.0);
    let typo = desk.pgcurve("run --machine r7g.17xlarge");
    assert!(typo.status == 2 && typo.stderr.contains("r7g.1"), "{}", typo.stderr);
}

#[test]
fn a_type_that_reported_no_memory_has_that_of_its_class() {
    let desk = Desk::new();
    for (name, ram_gb) in [
        ("Standard_D4s_v7", 16.0),
        ("Standard_D8lds_v7", 16.0),
        ("MO_Standard_E20ds_v7", 160.0),
        ("db.m9g.medium", 4.0),
        ("r8id.96xlarge", 3072.0),
        ("c8ib.large", 4.0),
        ("hpc8a.96xlarge", 768.0),
        ("c4n-highmem-48", 372.0),
    ] {
        let machine = shown(&desk, name);
        let origin = machine["costs"]["ram_gb"]["origin"].as_str().unwrap();
        assert_eq!(cost(&machine, "ram_gb"), ram_gb, "{name}");
        assert!(origin.starts_with("derived: as much for each CPU as"), "{name}: {origin}");
    }
}

#[test]
fn a_custom_shape_has_the_vcpus_and_memory_of_its_name_and_the_core_of_its_series() {
    let desk = Desk::new();
    for (name, cpus, ram_gb, like) in [
        ("db-custom-4-16384", 4, 16.0, "n1-standard-4"),
        ("db-custom-1-3840", 1, 3.75, "n1-standard-1"),
        ("db-custom-N4-2-8192", 2, 8.0, "n4-standard-2"),
        ("custom-6-23040", 6, 22.5, "n1-standard-8"),
        ("n2-custom-36-524288-ext", 36, 512.0, "n2-standard-48"),
        ("n2d-custom-20-20480", 20, 20.0, "n2d-standard-32"),
        ("e2-custom-small-3072", 2, 3.0, "e2-small"),
    ] {
        let [machine, like] = [name, like].map(|name| shown(&desk, name));
        assert_eq!((machine["cpus"].as_u64(), cost(&machine, "ram_gb")), (Some(cpus), ram_gb));
        assert_eq!(cost(&machine, "core_speed"), cost(&like, "core_speed"), "{name}");
    }
    for (name, cause) in [
        ("db-custom-4-16", "multiple of 256 MB"),
        ("db-custom-3-16384", "even number"),
        ("db-custom-0-16384", "no count of vCPUs"),
        ("n2-custom-999-16384", "has 999 vCPUs"),
        ("q7-custom-4-16384", "no series `q7`"),
        ("db-custom-4", "unknown instance type"),
    ] {
        let refusal = desk.pgcurve(&format!("machine show {name}"));
        assert!(refusal.status == 2 && refusal.stderr.contains(cause), "{}", refusal.stderr);
        assert!(refusal.stderr.contains("n2-custom-4-16384 has 4 vCPUs and 16 GB"));
    }
}

#[test]
fn sizes_of_a_series_share_a_core_and_the_range_covers_its_other_processors() {
    let sizes = "--machine Standard_E16s_v3,Standard_E48s_v3 --clients 1";
    let desk = Desk::after(&format!("{sizes} {SHORT}"));
    assert_within("gain", number(&desk.table("comparison.csv")[0], "gain_percent"), -8.0..=8.0);
    assert!(desk.succeed("machine show Standard_E16s_v3").contains("mix of processors"));
    assert!(!desk.succeed("machine show r7g.large").contains("mix of processors"));

    let point = |more: &str| {
        let desk = Desk::after(&format!("--machine e2-standard-4 --clients 1 {SHORT} {more}"));
        desk.row("results.csv", "18", 1)
    };
    let machine = shown(&desk, "e2-standard-4");
    let (own, other) = (cost(&machine, "core_speed"), &machine["also_runs_on"][0]["speed"]);
    let [known, fast] = [1.0, other.as_f64().unwrap()]
        .map(|factor| point(&format!("--set core_speed={}", own * factor)));
    let highest = number(&point(""), "range_high");
    assert!(highest > number(&fast, "tps") && highest > 1.1 * number(&known, "range_high"));
}

#[test]
fn each_machine_of_a_list_is_a_variant_named_as_typed() {
    let names = |arguments: &str| {
        let desk = Desk::after(&format!(
            "--machine db.r6i.large,laptop-4 --clients 1 {SHORT} {arguments}"
        ));
        desk.table("results.csv").iter().map(|row| row["variant"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(names(""), ["db.r6i.large", "laptop-4"]);
    assert_eq!(
        names("--postgres 15,18"),
        ["db.r6i.large 15", "db.r6i.large 18", "laptop-4 15", "laptop-4 18"]
    );
}

#[test]
fn a_type_that_is_too_small_for_the_load_is_nobody_s_base() {
    let load = "--clients 1 --idle 2500 --runs 1 --set transactions=50 --sweep clog_buffers=32,128";
    let desk = Desk::after(&format!("--machine c7g.* {load}"));
    let variants =
        Vec::from_iter(desk.table("results.csv").into_iter().map(|it| it["variant"].clone()));
    assert!(variants.len() > 2 && variants.iter().all(|it| !it.starts_with("c7g.medium")));
    let comparisons = desk.table("comparison.csv");
    assert_eq!(comparisons.len(), variants.len() - 1);
    assert!(comparisons.iter().all(|it| variants.contains(&it["base"])));
}

#[test]
fn a_managed_database_has_remote_clients() {
    let tps = |options: &str| {
        let desk = Desk::after(&format!("--clients 1 {SHORT} --machine {options}"));
        desk.table("results.csv")[0]["tps"].clone()
    };
    assert_eq!(tps("db.r6i.large"), tps("r6i.large --set client_location=remote"));
    assert_eq!(tps("db.r6i.large --set client_location=local"), tps("r6i.large"));
}

#[test]
fn a_burstable_type_is_named_as_one() {
    let machines = "db.t4g.small,Standard_B2s,e2-medium,t2d-standard-2,m6i.large";
    let options = "--clients 1 --scale 1 --runs 1 --set transactions=50";
    let printed = Desk::new().succeed(&format!("run --machine {machines} {options}"));
    assert_eq!(printed.matches("is burstable").count(), 3, "{printed}");
    assert!(!printed.contains("t2d-standard-2 is burstable"));
}

#[test]
fn bogomips_is_no_clock_on_arm() {
    let desk = Desk::new();
    let lscpu = "Architecture: aarch64\nCPU(s): 64\nVendor ID: ARM\nModel name: Neoverse-V1\n\
                 Thread(s) per core: 1\nCore(s) per socket: 64\nSocket(s): 1\nBogoMIPS: 2100.00\n";
    desk.write("lscpu.txt", lscpu);
    desk.succeed("machine import lscpu.txt --out mine.ron");
    let [imported, named] = ["mine.ron", "c7g.16xlarge"].map(|name| shown(&desk, name));
    assert_eq!(cost(&imported, "core_speed"), cost(&named, "core_speed"));
    assert_within("clock", cost(&imported, "clock_ghz"), 2.55..=2.65);
}

#[test]
fn every_figure_and_every_gain_lies_within_its_range() {
    let desk = Desk::after(&format!("--machine m7i.large --postgres 13,18 --clients 1,8 {SHORT}"));
    let figures =
        desk.table("results.csv").into_iter().map(|row| (row, ["range_low", "tps", "range_high"]));
    let gains = desk
        .table("comparison.csv")
        .into_iter()
        .map(|row| (row, ["range_low_percent", "gain_percent", "range_high_percent"]));
    for (row, columns) in figures.chain(gains) {
        let [low, value, high] = columns.map(|column| number(&row, column));
        assert!(low < value && value < high, "{row:?}");
    }
}

#[test]
fn a_guess_that_decides_the_answer_is_named_and_widens_the_range_until_it_is_given() {
    for (load, given) in [
        ("--workload simple-update", "log_flush_us=900"),
        ("--set client_location=remote", "network_us=80"),
    ] {
        let run = |more: &str| {
            let desk = Desk::new();
            let text =
                desk.succeed(&format!("run --machine r6i.large --clients 1 {SHORT} {load} {more}"));
            let row = desk.row("results.csv", "18", 1);
            (
                text.contains(&format!("--set {}=N", given.split('=').next().unwrap())),
                number(&row, "range_high") / number(&row, "range_low"),
            )
        };
        let (guessed, known) = (run(""), run(&format!("--set {given}")));
        assert!(guessed.0 && !known.0 && guessed.1 > 1.5 * known.1, "{guessed:?} {known:?}");
    }
}

#[test]
#[ignore = "needs the published tables"]
fn every_published_lscpu_gives_the_machine_of_its_instance_type() {
    let (desk, folder) = (Desk::new(), in_repository("../shared/hardware/cloud"));
    let published = rows(folder.join("instances.csv"));
    let listed = desk.names("instances");
    assert!(
        published.len() == listed.len()
            && published.iter().all(|row| listed.contains(&row["instance"]))
    );
    for file in folder.join("lscpu").read_dir().unwrap().flatten().map(|entry| entry.path()) {
        let name = file.file_stem().unwrap().to_str().unwrap().split_once('-').unwrap().1;
        desk.write("lscpu.txt", std::fs::read(&file).unwrap());
        desk.succeed("machine import lscpu.txt --out mine.ron");
        let [imported, named] = ["mine.ron", name].map(|name| shown(&desk, name));
        let row = published.iter().find(|row| row["instance"] == name).unwrap();
        for machine in [&imported, &named] {
            assert_eq!(
                [&machine["cpus"], &machine["cores"]].map(Value::to_string),
                [row["vcpus"].clone(), row["cores"].clone()],
                "{name}"
            );
        }
        // This boot may have landed on any processor of a mix.
        if named["also_runs_on"].is_array() {
            continue;
        }
        assert_eq!(imported["processor"], named["processor"], "{name}");
        // Providers run one ARM core at different clocks.
        assert_within(name, cost(&imported, "core_speed") / cost(&named, "core_speed"), 0.8..=1.25);
    }
}

#[test]
fn a_family_takes_its_relatives_correction_and_its_loops_keep_the_speed_of_its_score() {
    let desk = Desk::new();
    let [skylake, sapphire_rapids] = ["c5.large", "c7i.large"].map(|name| shown(&desk, name));
    assert_eq!(cost(&skylake, "loop_speed"), cost(&sapphire_rapids, "loop_speed"));
    let scores = [&skylake, &sapphire_rapids].map(|machine| {
        let origin = machine["costs"]["core_speed"]["origin"].as_str().unwrap();
        let score: f64 = origin.split(['f', ',']).nth(1).unwrap().trim().parse().unwrap();
        score / (cost(machine, "core_speed") * cost(machine, "loop_speed"))
    });
    let reference = pgcurve_experiment::machines::fitted::FITTED.all.reference_score();
    scores.into_iter().for_each(|score| assert_within("ratio", score / reference, 0.995..=1.005));
}

#[test]
fn a_guest_s_cold_core_is_as_slow_whether_or_not_its_cache_would_hold_the_code() {
    let desk = Desk::new();
    let cold_time = |kb: u32| {
        let costs =
            format!(r#"{{"guest": Measured(1, ""), "private_cache_kb": Measured({kb}, "")}}"#);
        let shape = "(sockets: 1, nodes_per_socket: 1, caches_per_node: 1, cores_per_cache: 2, threads_per_core: 1)";
        desk.write(
            "m.ron",
            format!(r#"(format: 1, processor: "zen3", topology: {shape}, costs: {costs})"#),
        );
        let machine = shown(&desk, "m.ron");
        (1.0 + cost(&machine, "guest_chill")) / cost(&machine, "core_speed")
    };
    for kb in [256, 512, 768] {
        assert_within("ratio", cold_time(kb) / cold_time(2048), 0.995..=1.005);
    }
    desk.write("m.ron", r#"(format: 1, like: "milan-2", processor: "zen3")"#);
    let [own, like] = ["milan-2", "m.ron"].map(|name| cost(&shown(&desk, name), "guest_chill"));
    assert_eq!(own, like);
}

#[test]
fn the_cache_s_factor_goes_with_a_new_score_and_with_each_processor_of_a_series() {
    let desk = Desk::new();
    let speed = |score: u32| {
        desk.write("m.ron", format!(r#"(format: 1, like: "skylake-48", score: {score})"#));
        cost(&shown(&desk, "m.ron"), "core_speed")
    };
    let own = cost(&shown(&desk, "skylake-48"), "core_speed");
    assert_within("twice the score", speed(2 * 1566) / own, 1.995..=2.005);

    // Its Broadwell has 256 kB, where its Skylakes have 1 MB.
    let mixed = shown(&desk, "Standard_D4s_v3");
    let others = mixed["also_runs_on"].as_array().unwrap().iter();
    let slowest = others.map(|it| it["speed"].as_f64().unwrap()).fold(1.0, f64::min);
    assert!(slowest <= cost(&mixed, "loop_speed"), "{slowest}");
}

#[test]
fn a_virtual_machine_shares_its_cache_with_the_other_cores_of_its_chiplet_or_socket() {
    let desk = Desk::new();
    let cache_cores = |name| cost(&shown(&desk, name), "cache_cores");
    assert_eq!(["m6a.large", "m7g.large", "m7g.metal"].map(cache_cores), [8.0, 64.0, 0.0]);
}
