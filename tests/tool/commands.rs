//! What the commands do with good input.

use crate::{Desk, assert_within};

const QUICK: &str = "--runs 1 --set transactions=200";

#[test]
fn a_first_scenario_is_about_ten_lines_and_runs() {
    let desk = Desk::new();
    desk.succeed("init");
    assert!(desk.read("scenario.ron").lines().count() <= 12);
    desk.succeed(&format!("run scenario.ron --clients 2 {QUICK}"));
    assert!(
        desk.read("results/results.csv")
            .starts_with("variant,clients,idle_clients,tps,tps_low,tps_high,")
    );
    let lock_columns = "variant,clients,idle_clients,lock,shacq,exacq,blk,spindelay,dequeue_self,";
    assert!(desk.read("results/locks.csv").starts_with(lock_columns));
    assert!(desk.files("results")["scaling.png"].starts_with(b"\x89PNG"));
    assert_eq!(desk.json()["format"], 1);
}

#[test]
fn init_copies_a_study_and_overwrites_nothing() {
    let desk = Desk::new();
    desk.succeed("init mine.ron --from 2011-pgxact");
    assert_eq!(desk.pgcurve("init mine.ron").status, 2);
    assert!(desk.read("mine.ron").contains("pgxact+recentglobalxmin"));
}

#[test]
fn everything_listed_can_be_used() {
    let desk = Desk::new();
    let names = |topic| desk.names(topic);
    desk.succeed(&format!("run --clients 3 {QUICK} --postgres {}", names("releases").join(",")));
    let variant = |key: &str, name: &String| format!("(name: \"{name}\", {key}: \"{name}\"),");
    let machines: String = names("machines").iter().map(|name| variant("machine", name)).collect();
    let workloads: String =
        names("workloads").iter().map(|name| variant("workload", name)).collect();
    desk.write("all.ron", format!("(format: 1, variants: [{machines}{workloads}])"));
    desk.succeed(&format!("run all.ron --clients 3 {QUICK}"));
    assert!(names("scenarios").contains(&"2011-isolation".to_owned()));

    // The settings that results.json records are taken back, and mean the same.
    let recorded = desk.json()["scenario"]["variants"][0]["settings"].clone();
    desk.write("again.ron", format!("(format: 1, set: {recorded})"));
    desk.succeed("run again.ron --clients 1 --runs 1");
    assert_eq!(desk.json()["scenario"]["variants"][0]["settings"], recorded);
    let listed = names("settings");
    assert!(recorded.as_object().unwrap().keys().all(|key| listed.contains(key)));
}

#[test]
fn options_beat_variants_which_beat_the_scenario() {
    let desk = Desk::new();
    let variants = r#"[(name: "own", scale: 2, threads: 2), (name: "inherits")]"#;
    desk.write("mine.ron", format!("(format: 1, scale: 1, threads: 1, variants: {variants})"));
    desk.succeed(&format!("run mine.ron --threads 3 --clients 1 {QUICK}"));
    let setting = |variant: usize, key: &str| {
        desk.json()["scenario"]["variants"][variant]["settings"][key].clone()
    };
    assert_eq!([setting(0, "scale"), setting(1, "scale"), setting(0, "threads")], ["2", "1", "3"]);
}

#[test]
fn a_changed_study_drops_its_published_points_and_says_it_is_a_prediction() {
    let desk = Desk::new();
    let summary =
        desk.succeed(&format!("run 2011-isolation --machine westmere-64 --clients 1 {QUICK}"));
    assert!(desk.table("results.csv").iter().all(|row| row["measured_tps"].is_empty()));
    assert!(
        summary.contains("Prediction: pgcurve was never compared with a real server for select-only on westmere-64"),
        "{summary}"
    );
}

#[test]
fn the_machines_that_no_study_checks_are_named_together() {
    let machines = "--machine m7g.large,c7i.large";
    let summary = Desk::new().succeed(&format!("run {machines} --clients 1 {QUICK}"));
    assert_eq!(summary.matches("never compared").count(), 1, "{summary}");
    assert!(summary.contains("select-only on m7g.large and c7i.large."), "{summary}");
}

#[test]
fn a_scenario_finds_its_machine_in_its_own_folder() {
    let desk = Desk::new();
    desk.write(
        "lab/fast.ron",
        r#"(format: 1, like: "haswell-48", costs: { core_speed: Assumed(4.5, "a wish") })"#,
    );
    let variants =
        r#"[(name: "slow", machine: "haswell-48"), (name: "fast", machine: "fast.ron")]"#;
    desk.write("lab/mine.ron", format!("(format: 1, variants: {variants})"));
    desk.succeed(&format!("run lab/mine.ron --clients 1 {QUICK}"));
    assert_within("ten times the core", desk.tps("fast", 1) / desk.tps("slow", 1), 4.0..=10.0);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = "// café\nScenario(\n    format: 1,\n    title: \"Größe\",\n    clients: [2],\n)\n";
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let [clean, marked, utf16] = [clean.as_bytes(), marked.as_bytes(), &utf16].map(|content| {
        let desk = Desk::new();
        desk.write("mine.ron", content);
        desk.succeed(&format!("run mine.ron {QUICK}"));
        desk.files("results")
    });
    assert!(clean == marked && clean == utf16);
}

#[test]
fn names_stay_text_in_plots_and_spreadsheets() {
    let desk = Desk::new();
    desk.write(
        "mine.ron",
        r#"(format: 1, title: "a & b", variants: [(name: "<script>"), (name: "=1+1")])"#,
    );
    desk.succeed(&format!("run mine.ron --clients 1 {QUICK}"));
    let svg = desk.read("results/scaling.svg");
    assert!(
        svg.contains("&lt;script&gt;") && svg.contains("a &amp; b") && !svg.contains("<script")
    );
    assert!(!desk.read("results/report.html").contains("<script"));
    for table in ["results.csv", "locks.csv", "comparison.csv", "time.csv", "transactions.csv"] {
        assert_eq!(desk.table(table).last().unwrap()["variant"], "'=1+1");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (desk, run) = (Desk::new(), format!("run --clients 1 {QUICK}"));
    for arguments in ["list settings", "--help", "man", "completions bash", &run] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_pgcurve"));
        command.args(arguments.split_whitespace()).current_dir(desk.path(""));
        assert!(
            command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success()
        );
    }
    assert_eq!(desk.table("results.csv").len(), 1);
}

#[test]
fn a_count_of_transactions_overrides_a_scenarios_seconds() {
    let desk = Desk::new();
    desk.write("mine.ron", "(format: 1, set: { seconds: 100 })");
    desk.succeed(&format!("run mine.ron --clients 1 {QUICK}"));
    assert_eq!(desk.json()["points"][0]["runs"][0]["transactions"], 200);
}

#[test]
fn settings_that_no_study_had_and_variants_that_do_not_differ_are_pointed_out() {
    let desk = Desk::new();
    let summary = desk
        .succeed(&format!("run --machine opteron-32 --postgres 9.1 --scale 7 --clients 1 {QUICK}"));
    assert!(
        summary.contains("Prediction: the real measurements on opteron-32 had another scale."),
        "{summary}"
    );
    desk.write("mine.ron", r#"(format: 1, variants: [(name: "9.1"), (name: "9.6")])"#);
    assert!(
        desk.succeed(&format!("run mine.ron --clients 1 {QUICK}"))
            .contains("9.1 and 9.6 are the same")
    );
}

#[test]
fn a_setting_is_taken_as_postgresql_spells_it_and_one_that_does_nothing_is_pointed_out() {
    let desk = Desk::new();
    let run = |setting: &str| {
        desk.succeed(&format!("run --workload tpcb-like --clients 1 {QUICK} --set {setting}"))
    };
    let note = "Note: synchronous_commit does nothing without standby=sync.\n";
    assert_eq!(run("synchronous_commit=local"), run("synchronous_commit=on") + note);
    assert!(run("pgxact=off").contains("pgxact does nothing while dense_xids is on"));
}

#[test]
fn new_results_take_an_old_timeline_away_and_a_slow_rate_keeps_its_digits() {
    let desk = Desk::after(&format!("--clients 1 {QUICK} --trace"));
    assert!(desk.path("results/trace.json").exists());
    desk.succeed("run --clients 1 --runs 1 --set rate=0.001 --set precision=0.001");
    assert!(!desk.path("results/trace.json").exists());
    crate::assert_within("tps", desk.tps("18", 1), 0.0009..=0.0011);
}
