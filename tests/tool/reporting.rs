//! The time breakdown, the hot lines, the report, the mail and the timeline.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::{Desk, assert_within, number};

const CONTENDED: &str =
    "--machine opteron-32 --postgres 9.1,9.2 --clients 1,32 --set transactions=600";

/// Loads the report in frames of two widths, and writes what it finds into its own title.
const PROBE: &str = r#"<iframe src="results/report.html" width="360"></iframe><iframe src="results/report.html" width="1100" height="900"></iframe>
<script>onload = () => { document.title = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, width = page.documentElement.clientWidth;
  const tips = [...page.querySelectorAll(".mark, .part")].map(mark => {
    const tip = mark.querySelector(".tip"), hidden = !tip.offsetWidth;
    mark.focus();
    const box = tip.getBoundingClientRect();
    return hidden && box.width > 0 && box.left >= 0 && box.right <= width && /\d/.test(tip.innerText);
  });
  return { overflow: page.documentElement.scrollWidth - width, tips: tips.length, bad: tips.filter(good => !good).length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length, scripts: page.scripts.length };
})) }</script>"#;

fn chromium(desk: &Desk, arguments: &[&str]) -> String {
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let mut command = Command::new("chromium");
    command
        .args(quiet.split(' '))
        .args(is_root.then_some("--no-sandbox"))
        .arg("--user-data-dir=profile");
    String::from_utf8(command.args(arguments).current_dir(desk.path("")).output().unwrap().stdout)
        .unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_report_fits_a_narrow_window_shows_its_values_and_prints() {
    let desk = Desk::new();
    desk.write("s.ron", r#"(format: 1, machine: "opteron-32", clients: [1, 8, 32], set: { transactions: 300 }, variants: [
        (name: "<script>alert(1)</script>", postgres: "9.1", measured: [(clients: 8, tps: 30000)]), (name: "=1+1")])"#);
    desk.succeed("explain s.ron --runs 1");
    desk.write("probe.html", PROBE);
    let page = |name: &str| format!("file://{}", desk.path(name).display());
    let dom =
        chromium(&desk, &["--allow-file-access-from-files", "--dump-dom", &page("probe.html")]);
    let found: Vec<BTreeMap<String, i64>> =
        serde_json::from_str(&dom[dom.find("[{").unwrap()..dom.find("</title>").unwrap()]).unwrap();
    for frame in found {
        assert!(
            frame["tips"] > 20
                && ["overflow", "bad", "fetched", "scripts"].iter().all(|key| frame[*key] == 0),
            "{frame:?}"
        );
    }
    chromium(&desk, &["--print-to-pdf=report.pdf", &page("results/report.html")]);
    assert!(std::fs::read(desk.path("report.pdf")).unwrap().len() > 20_000);
}

#[test]
fn the_parts_of_the_time_add_up_to_the_whole() {
    let desk = Desk::after(&format!("{CONTENDED} --runs 1"));
    let time = desk.table("time.csv");
    for parts in
        time.chunk_by(|a, b| (&a["variant"], &a["clients"]) == (&b["variant"], &b["clients"]))
    {
        let clients = number(&parts[0], "clients");
        let whole_us = clients * 1e6 / desk.tps(&parts[0]["variant"], clients as u32);
        assert_within(
            "the sum",
            parts.iter().map(|row| number(row, "us")).sum::<f64>() / whole_us,
            0.9999..=1.0001,
        );
    }
    assert!(
        time.iter()
            .any(|row| row["activity"] == "LWLock:LockManager" && number(row, "percent") > 30.0)
    );
}

#[test]
fn unpadded_locks_show_as_false_sharing() {
    let falsely = |stride: u32| {
        let desk = Desk::after(&format!(
            "--machine opteron-32 --postgres 9.2 --clients 16 --runs 1 --set lwlock_stride={stride}"
        ));
        let lines = desk.table("lines.csv");
        assert!(number(&lines[0], "across_sockets_percent") > 50.0);
        let own_lock = lines.iter().find(|row| row["fields"] == "proc");
        own_lock.map_or(0.0, |row| {
            number(row, "transfers") * number(row, "false_sharing_percent") / 100.0
        })
    };
    // Each transaction takes its own lock several times. A padded one moves only with its backend.
    assert!(falsely(32) > 1.0 && falsely(128) == 0.0);
}

#[test]
fn the_mail_fits_72_columns_and_its_command_gives_it_again() {
    let desk = Desk::after(&format!("{CONTENDED} --idle 0,100 --seed 7"));
    let mail = desk.read("results/mail.txt");
    let (counters, prose): (Vec<&str>, Vec<&str>) =
        mail.lines().partition(|line| line.starts_with("PID "));
    assert!(prose.iter().all(|line| line.chars().count() <= 72), "{mail}");
    assert!(
        counters.iter().any(|line| line.starts_with("PID 0 lwlock lock_manager 0: shacq 0 exacq ")),
        "{mail}"
    );
    let gains = prose
        .iter()
        .skip_while(|line| !line.starts_with("9.2, against 9.1"))
        .take_while(|line| !line.is_empty());
    assert_eq!(gains.filter(|line| line.matches(" to ").count() == 2).count(), 4, "{mail}");
    assert!(mail.contains("transactions=600") && !mail.contains("LockM"), "{mail}");
    let command = mail.split("\n\n").nth(2).unwrap().replace('\\', "");
    desk.succeed(&format!("{} --out again", command.trim().strip_prefix("pgcurve").unwrap()));
    assert_eq!(desk.read("again/mail.txt"), mail);
}

#[test]
fn a_timeline_has_cpus_holds_waits_and_wake_ups_and_changes_no_result() {
    let [plain, traced] =
        ["", "--trace"].map(|option| Desk::after(&format!("{CONTENDED} --runs 1 {option}")));
    assert_eq!(plain.json(), traced.json());
    let trace: Value = serde_json::from_str(&traced.read("results/trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let has = |phase: &str, name: &str| {
        events.iter().any(|e| e["ph"] == phase && (e["name"] == name || e["args"]["name"] == name))
    };
    assert!(has("M", "CPU 31") && has("M", "backend 0, locks") && has("s", "wakes"));
    assert!(
        ["backend 0", "LockMgrLock", "LWLock:LockManager", "Client:ClientRead"]
            .iter()
            .all(|name| has("X", name))
    );
    // Without this binding, Perfetto ends an arrow on the slice after the one that runs.
    assert!(
        has("f", "wakes") && events.iter().all(|event| event["ph"] != "f" || event["bp"] == "e")
    );
    let mut free_from: BTreeMap<u64, f64> = BTreeMap::new();
    for slice in events.iter().filter(|event| event["ph"] == "X") {
        let [start, length] = ["ts", "dur"].map(|key| slice[key].as_f64().unwrap());
        let last_end =
            free_from.insert(slice["tid"].as_u64().unwrap(), start + length).unwrap_or(0.0);
        assert!(start >= last_end - 1e-6, "{slice} overlaps the slice before it");
    }
}
