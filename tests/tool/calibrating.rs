//! `pgcurve calibrate`.

use crate::{Desk, assert_within, number};

const SMALL: &str = "--machine laptop-4 --set transactions=400";

fn report(clients: u32, threads: u32, protocol: &str, tps: f64) -> String {
    format!(
        "pgbench (15.4)\ntransaction type: <builtin: select only>\nscaling factor: 7\nquery mode: {protocol}\n\
         number of clients: {clients}\nnumber of threads: {threads}\ntps = {tps} (without initial connection time)\n"
    )
}

#[test]
fn hidden_costs_are_found_again_and_the_range_holds_the_truth() {
    let hidden = "--set core_speed=0.31 --set light_idle_exit_us=9 --set crowding=0.35";
    let desk = Desk::after(&format!("{SMALL} {hidden} --clients 1,2,16 --runs 1"));
    let truth = desk.tps("18", 16);
    desk.write(
        "few.csv",
        format!("clients,tps\n1,{}\n2,{}\n", desk.tps("18", 1), desk.tps("18", 2)),
    );
    desk.write("all.csv", desk.read("results/results.csv"));

    let said = desk
        .succeed(&format!("calibrate {SMALL} --clients 16 --measured few.csv --out sub/few.ron"));
    assert!(said.contains("keep their values") && said.contains("log_flush_us"), "{said}");
    desk.succeed("run sub/few.ron");
    let [near, far] = [1, 16].map(|clients| desk.row("results.csv", "18", clients));
    // One cost is fitted to both points, so it is their errors together that must vanish.
    let error = |row: &crate::Row| number(row, "tps") / number(row, "measured_tps");
    let both = error(&near) * error(&desk.row("results.csv", "18", 2));
    assert_within("the fitted points", both, 0.97..=1.03);
    assert_within("the truth", truth, number(&far, "range_low")..=number(&far, "range_high"));
    let width = |row| number(row, "range_high") / number(row, "range_low");
    assert!(width(&far) > 1.2 * width(&near));

    desk.succeed(&format!("calibrate {SMALL} --measured all.csv --fit core_speed,light_idle_exit_us --set crowding=0.35 --out all.ron"));
    desk.succeed("run all.ron --runs 1");
    let costs = &desk.json()["scenario"]["variants"][0]["machine"]["costs"];
    assert_within("core_speed", costs["core_speed"]["value"].as_f64().unwrap(), 0.29..=0.33);
    assert_within(
        "light_idle_exit_us",
        costs["light_idle_exit_us"]["value"].as_f64().unwrap(),
        6.0..=12.0,
    );
}

#[test]
fn a_log_says_how_its_runs_were_made() {
    let desk = Desk::new();
    let runs = [
        (1, 1, "prepared", 9000.0),
        (1, 1, "prepared", 11000.0),
        (4, 2, "prepared", 3e4),
        (1, 1, "simple", 6000.0),
    ];
    desk.write(
        "log",
        runs.map(|(clients, threads, protocol, tps)| report(clients, threads, protocol, tps))
            .concat(),
    );
    desk.write("later", report(8, 2, "prepared", 4e4));
    desk.write("mine/m.ron", "(format: 1, like: \"laptop-4\")");
    desk.write("mine/s.ron", "(format: 1, machine: \"m.ron\", postgres: \"15\", clients: [1], set: { transactions: 200 })");
    desk.succeed(
        "calibrate mine/s.ron --measured log --held-out later --fit core_speed --out out/s.ron",
    );
    desk.succeed("run out/s.ron --runs 1");
    let variants = &desk.json()["scenario"]["variants"];
    let facts = [0, 1].map(|place| {
        ["protocol", "scale", "threads"]
            .map(|key| variants[place]["settings"][key].as_str().unwrap().to_owned())
    });
    assert_eq!(facts, [["prepared", "7", "2"], ["simple", "7", "0"]]);
    let [first, last] = [1, 8].map(|clients| desk.row("results.csv", "15 prepared j2", clients));
    assert_eq!(
        [&first["measured_tps"], &first["role"], &last["role"]],
        ["10000", "fitted", "predicted"]
    );
}

#[test]
fn a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one() {
    let desk = Desk::new();
    let utf16 = |text: &str| {
        [0xfeff]
            .into_iter()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>()
    };
    desk.write("clean", "clients,tps\n1,9000.5\n2,17000\n");
    desk.write("german", "\u{feff}Messung vom 3. Mai\r\n\r\nTPS;Clients;Notiz\r\n9.000,5;1;\"a;b\"\r\n;;\r\n17.000;2;\r\n");
    desk.write("windows", utf16("Clients\tTPS\r\n1\t9,000.5\r\n2\t17,000\r\n"));
    let written = ["clean", "german", "windows"].map(|file| {
        desk.succeed(&format!("calibrate {SMALL} --measured {file} --fit core_speed --out s.ron"));
        desk.read("s.ron")
    });
    assert!(written[0].contains("tps: 9000.5") && written.iter().all(|text| *text == written[0]));
}

#[test]
fn what_cannot_be_read_or_told_apart_is_refused() {
    let desk = Desk::new();
    let cases = [
        ("clients;tps\n1;9.000\n", "", "thousands or decimals"),
        ("clients,tps\n1,9000,5\n", "", "more cells than the header"),
        ("clients,tps\n\n1,-3\n", "", "m:3:1"),
        ("clients,tps\n1.5,3\n", "", "a whole number"),
        ("clients,tps\n", "", "no complete run"),
        ("variant,clients,tps\nold,1,90\nnew,1,99\n", "", "a variant for each"),
        ("variant,clients,tps\n16,1,90\n", "--postgres 17,18", "unknown variant"),
        ("clients,tps\n1,90\n", "--fit pgxact", "not a cost"),
        ("users,speed\n1,90\n", "", "columns `clients` and `tps`"),
    ];
    for (text, options, cause) in cases {
        desk.write("m", text);
        let outcome =
            desk.pgcurve(&format!("calibrate {SMALL} {options} --measured m --out s.ron"));
        assert!(
            outcome.status == 2 && outcome.stderr.contains(cause),
            "{text}: {}",
            outcome.stderr
        );
    }
    assert!(!desk.path("s.ron").exists());
}

#[test]
fn a_workload_s_own_cpu_time_is_not_put_down_to_the_machine() {
    let desk = Desk::new();
    // At one and two clients, a flush would look like CPU time.
    let load =
        "--machine milan-2 --protocol prepared --scale 20 --set transactions=600 --set fsync=off";
    let writes = r#"(name: "writes", workload: "tpcb-like", set: { cpu_factor: 2.5 })"#;
    desk.write("truth.ron", format!(r#"(format: 1, variants: [(name: "reads"), {writes}])"#));
    desk.succeed(&format!("run truth.ron {load} --clients 1,2,16 --runs 2"));
    let truth = ["reads", "writes"].map(|variant| desk.tps(variant, 16));
    let row = |(variant, workload): (&str, &str)| {
        [1, 2].map(|clients| format!("{workload},{clients},{}\n", desk.tps(variant, clients)))
    };
    let rows = [("reads", "select-only"), ("writes", "tpcb-like")].map(row).concat().concat();
    desk.write("few.csv", format!("workload,clients,tps\n{rows}"));

    desk.succeed(&format!("calibrate {load} --measured few.csv --out few.ron"));
    assert!(!desk.read("few.ron").contains("        page_walk_ns: "), "{}", desk.read("few.ron"));
    desk.succeed("run few.ron --clients 16 --runs 2");
    for (row, truth) in desk.table("results.csv").iter().zip(truth) {
        assert_within("at 16 clients", number(row, "tps") / truth, 0.9..=1.1);
    }
    let refusal = desk.pgcurve(&format!(
        "calibrate {load} --measured few.csv --fit cpu_factor,core_speed,client_us --out f.ron"
    ));
    assert!(refusal.status == 2 && refusal.stderr.contains("--fit"), "{}", refusal.stderr);
}

#[test]
fn a_cpu_time_that_hides_behind_the_flush_keeps_its_value() {
    let desk = Desk::new();
    // From a real server.
    let rows = "select-only,1,16376\nselect-only,2,107342\ntpcb-like,1,1822\ntpcb-like,2,3582\n";
    desk.write("few.csv", format!("workload,clients,tps\n{rows}"));
    desk.write("m.ron", r#"(format: 1, processor: "zen5", topology: (sockets: 1, cores_per_cache: 2), costs: { guest: Measured(1, "") })"#);
    let load =
        "--machine m.ron --postgres 15 --protocol prepared --scale 20 --set transactions=600";
    desk.succeed(&format!("calibrate {load} --measured few.csv --out few.ron"));
    let written = desk.read("few.ron");
    assert!(written.contains(" log_flush_us: ") && !written.contains(" cpu_factor: "), "{written}");

    // The fit misses its own points, so the gain between two of them is not certain either.
    desk.succeed("run few.ron --clients 1 --runs 1");
    let gain = &desk.table("comparison.csv")[0];
    let [low, high] = ["range_low_percent", "range_high_percent"].map(|end| number(gain, end));
    let misfit = desk.json()["scenario"]["calibration"]["misfit"].as_f64().unwrap();
    assert!((100.0 + high) / (100.0 + low) > 1.0 + 2.0 * misfit, "{gain:?}");
}

#[test]
fn another_machine_keeps_its_own_costs_and_is_off_by_as_much() {
    let desk = Desk::new();
    desk.write("m.csv", "clients,tps\n1,9000\n");
    desk.succeed(&format!("calibrate {SMALL} --measured m.csv --fit core_speed --out s.ron"));
    let speeds = |scenario: &str| {
        ["laptop-4", "westmere-64"].map(|machine| {
            desk.succeed(&format!("run {scenario} --machine {machine} --clients 1 --runs 1"));
            let costs = &desk.json()["scenario"]["variants"][0]["machine"]["costs"];
            costs["core_speed"]["value"].as_f64().unwrap()
        })
    };
    let (fitted, own) = (speeds("s.ron"), speeds(""));
    assert!(fitted[0] < 0.8 * own[0]);
    assert_within("the factor", (fitted[1] / own[1]) / (fitted[0] / own[0]), 0.999..=1.001);
}
