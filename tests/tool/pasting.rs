//! `pgcurve machine import` reads a paste alike whatever is written around it.

use crate::Desk;

const SUMMARY: &str = include_str!("../seeds/lscpu.txt");
const NUMACTL: &str = include_str!("../seeds/numactl.txt");
const TABLE: &str = include_str!("../seeds/lscpu-e.txt");
const REMARKS: &str = "CPU: one EPYC 7713
CPU: 2
CPU(s): 2 x Xeon
Sockets: two
Socket(s): both in use
Thread(s) per core: SMT is on
Architecture: a primary and two standbys
Model: Dell R740
NUMA: enabled
NUMA node(s): see below
Our 2 NUMA nodes, with their CPUs: 1 each
L3: huge
Host rhel3: 64 GB
Hypervisor: none
Available: 24 hours a day
node 0 cpus: those are the busy ones
node 0 size: 2 DIMMs
1: restart it 3 times
2 sockets, 64 cores, 1 TB
Each CPU core is busy
CPU core
On 12 May 2026, at 10:30, the DBA wrote:
${HOME} is not {set}
Thanks,";
/// Only their place tells these from lscpu's own lines.
const LOOKALIKES: &str = "Model name: our database server\nModel: 740\nSocket(s): 4\nCPU(s): 2";

fn imported(desk: &Desk, text: &str) -> String {
    desk.write("paste.txt", text);
    let outcome = desk.pgcurve("machine import paste.txt --out m.ron");
    assert_eq!(outcome.status, 0, "{text}\n{}", outcome.stderr);
    desk.read("m.ron")
}

fn as_json(summary: &str) -> String {
    let field = |(key, value): (&str, &str)| serde_json::json!({ "field": format!("{key}:"), "data": value.trim() });
    let fields: Vec<_> =
        summary.lines().filter_map(|line| line.split_once(':')).map(field).collect();
    format!("{:#}\n", serde_json::json!({ "lscpu": fields }))
}

#[test]
fn remarks_before_between_and_after_change_nothing() {
    let desk = Desk::new();
    let json = as_json(SUMMARY);
    let (parsable, matrix) =
        (include_str!("../seeds/lscpu-p.txt"), include_str!("../seeds/latency.csv"));
    for paste in [SUMMARY, &json, NUMACTL, TABLE, parsable, matrix, &format!("{TABLE}{NUMACTL}")] {
        let clean = imported(&desk, paste);
        for remark in REMARKS.lines().chain([REMARKS]) {
            let between = if paste == json {
                json.clone()
            } else {
                paste.replace('\n', &format!("\n{remark}\n"))
            };
            for text in [format!("{remark}\n{paste}{remark}\n"), between] {
                assert_eq!(imported(&desk, &text), clean, "{text}");
            }
        }
    }
}

#[test]
fn lookalikes_copies_and_quotations_change_nothing() {
    let desk = Desk::new();
    let clean = imported(&desk, SUMMARY);
    let quoted: String = SUMMARY.lines().skip(3).take(3).map(|it| format!("> {it}\n")).collect();
    for remark in LOOKALIKES.lines().chain([LOOKALIKES, SUMMARY, &quoted]) {
        assert_eq!(imported(&desk, &format!("{remark}\n{SUMMARY}{remark}\n")), clean, "{remark}");
    }
}

#[test]
fn two_machines_in_one_file_are_refused() {
    let desk = Desk::new();
    let larger = SUMMARY.replace("  8\n", "  16\n").replace("socket:  2", "socket:  4");
    let pairs = [
        [SUMMARY, &larger],
        [SUMMARY, &SUMMARY.replace("An invented", "Another")],
        [&as_json(SUMMARY), &as_json(&larger)],
        [NUMACTL, &NUMACTL.replace("cpus: 2 3", "cpus: 2 3 4 5")],
    ]
    .map(|pair| pair.join("CPU: and the standby's\n"));
    for text in pairs {
        desk.write("paste.txt", &text);
        let outcome = desk.pgcurve("machine import paste.txt --out m.ron");
        assert!(outcome.status == 2 && outcome.stderr.contains("more than one machine"), "{text}");
    }
}
