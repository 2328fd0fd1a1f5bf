//! Past a limit comes a refusal that names it, within 1 GB of memory and 20 seconds of CPU time.
#![cfg(target_os = "linux")]

use crate::Desk;

const CAPS: &str = "ulimit -v 1000000; ulimit -t 20";

#[test]
fn what_is_too_large_is_refused_under_caps_on_memory_and_time() {
    let desk = Desk::new();
    let counts = (1..=50_000).map(|count| count.to_string()).collect::<Vec<_>>().join(",");
    let nested = "Repeat(min: 1, max: 1, steps: [".repeat(5000);
    let repeated =
        "Repeat(min: 9000, max: 9000, steps: [".repeat(4) + "Savepoint" + &"])".repeat(4);
    let workload = |steps: &str| {
        format!(
            "(format: 1, tables: [], transactions: [(name: \"t\", statements: [(execute_us: 1, steps: [{steps}])])])"
        )
    };
    desk.write("long.ron", " ".repeat(17 << 20));
    desk.write("deep.ron", workload(&nested));
    desk.write("loops.ron", workload(&repeated));
    desk.write("wide.ron", format!("(format: 1, clients: [{counts}], idle: [{counts}])"));
    desk.write("many.ron", format!("(format: 1, variants: [{}])", "(name: \"v\"),".repeat(10_000)));
    desk.write(
        "huge.ron",
        "(format: 1, topology: (sockets: 4000000000, cores_per_cache: 4000000000))",
    );
    desk.write(
        "lscpu.txt",
        "CPU(s): 4000000000\nOn-line CPU(s) list: 0-3999999999\nSocket(s): 1\n",
    );
    let cases = [
        ("run long.ron", "limit of 16 MB"),
        ("run /dev/zero", "limit of 16 MB"),
        ("run --workload deep.ron", "nested more than 64 deep"),
        ("run --workload loops.ron", "steps"),
        ("run wide.ron", "limit of 100000"),
        ("run many.ron", "more than 200 variants"),
        ("run --machine huge.ron", "at most 8192 CPUs"),
        ("run --clients 4000000000", "to 50000"),
        ("run --idle 4000000000", "to 250000"),
        ("run --runs 4000000000", "to 1000"),
        ("run --shard 1/4000000000", "up to 100000"),
        ("machine import lscpu.txt --out box.ron", "lscpu.txt:"),
    ];
    for (arguments, expected) in cases {
        let outcome = desk.pgcurve_after(CAPS, arguments);
        assert!(
            outcome.status == 2 && outcome.stderr.contains(expected),
            "{arguments}: {}",
            outcome.stderr
        );
    }
}
