"""Measures `instruction_ns` and `code_miss_ns`: the pace of a real build on the reference core.

Each load runs on the real server, and as a real build on a simulated reference core. Only the
differences between loads of as many round trips are used, so the kernel's time drops out.
Run it through with_cluster.sh, as `make pace` does.
"""

import os
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from measure import SCRATCH, cost_of, installed_build, pgcurve, pin_to_one_core, table

# By its definition the reference core takes so long for SIMPLE, client and kernel included.
REFERENCE_US = 27
SCALE, PARTITIONS, ROUNDS = 2, 10, 7
SQL = Path(__file__).parent.parent / "scenarios/workloads/sql"
CORE = "Machine(format: 1, topology: (sockets: 1, cores_per_cache: 1))"
TRIAL_NS = {"instruction_ns": 0.1, "code_miss_ns": 1.0}
SETTINGS = {"core_speed": 1, "clock_drop": 0, "crowding": 0, "fsync": "off", "transactions": 150}
LOOP = SCRATCH / "loop.sql"
LOOP_SQL = "SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN 1 AND 500;\n"
SCRIPTS = {"select-only": ["-S"], "simple-update": ["-N"], "loop": ["-f", str(LOOP)]}


class Load(NamedTuple):
    workload: str
    protocol: str


class Simulated(NamedTuple):
    instructions: float
    code_misses: float
    other_ns: float


SIMPLE, PREPARED = Load("select-only", "simple"), Load("select-only", "prepared")
# The first two run their code once, and the others run it over and over.
DIFFERENCES = [
    (SIMPLE, PREPARED),
    (Load("simple-update", "simple"), Load("simple-update", "prepared")),
    (Load("star-join", "prepared"), PREPARED),
    (Load("partition-join", "prepared"), PREPARED),
    (Load("partition-join", "simple"), SIMPLE),
    (Load("loop", "prepared"), PREPARED),
]


def real_ns(load: Load) -> float:
    script = SCRIPTS.get(load.workload, ["-s", SCALE, "-f", SQL / f"{load.workload}.sql"])
    printed = cost_of("pgbench", "-n", "-T", 1, "-M", load.protocol, *script).output
    return 1e9 / float(re.findall(r"tps = ([\d.]+)", printed)[-1])


def simulated(load: Load) -> Simulated:
    machine = SCRATCH / "reference.ron"
    machine.write_text(CORE)
    partitions = {"partitions": PARTITIONS} if load.workload == "partition-join" else {}
    settings = [f"--set={key}={it}" for key, it in (SETTINGS | TRIAL_NS | partitions).items()]
    options = f"--protocol {load.protocol} --scale {SCALE} --clients 1 --runs 1"
    work = ("--script", LOOP) if load.workload == "loop" else ("--workload", load.workload)
    given = ("--build", installed_build(), "--machine", machine, *work)
    pgcurve(*given, *options.split(), *settings)
    counts = {row["counter"]: float(row["per_transaction"]) for row in table("counts.csv")}
    instructions, misses = counts["instructions"], counts["code_misses"]
    paced_ns = instructions * TRIAL_NS["instruction_ns"] + misses * TRIAL_NS["code_miss_ns"]
    return Simulated(instructions, misses, 1e9 / float(table("results.csv")[0]["tps"]) - paced_ns)


def prepare_server() -> None:
    cost_of("pgbench", "-i", "-s", SCALE, "-F", 90)
    variables = ("-v", f"scale={SCALE}", "-v", f"partitions={PARTITIONS}")
    for workload in ("star-join", "partition-join"):
        cost_of("psql", "-X", *variables, "-f", SQL / f"{workload}.tables.sql")
    for setting in ("fsync", "full_page_writes", "autovacuum"):
        cost_of("psql", "-Xc", f"ALTER SYSTEM SET {setting} = off", "-c", "SELECT pg_reload_conf()")
    cost_of("psql", "-Xc", "VACUUM ANALYZE", "-c", "CHECKPOINT")
    pin_to_one_core()
    postmaster = (Path(os.environ["PGDATA"]) / "postmaster.pid").read_text().split()[0]
    os.sched_setaffinity(int(postmaster), os.sched_getaffinity(0))


def main() -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    LOOP.write_text(LOOP_SQL)
    loads = sorted({load for pair in DIFFERENCES for load in pair})
    twins = {load: simulated(load) for load in loads}
    prepare_server()
    rounds = [{load: real_ns(load) for load in loads} for _ in range(ROUNDS)]
    real = {load: statistics.median(each[load] for each in rounds) for load in loads}
    to_reference = 1e3 * REFERENCE_US / real[SIMPLE]
    # For each instruction that a load adds: its misses, and its time.
    points = []
    for more, less in DIFFERENCES:
        added = Simulated(*(a - b for a, b in zip(twins[more], twins[less], strict=True)))
        ns = (real[more] - real[less]) * to_reference - added.other_ns
        points.append((added.code_misses / added.instructions, ns / added.instructions))
    miss_ns, instruction_ns = statistics.linear_regression(*zip(*points, strict=True))
    for (more, _), (misses, ns) in zip(DIFFERENCES, points, strict=True):
        found = f"{ns:.3f} ns for {instruction_ns + misses * miss_ns:.3f} on the line"
        print(f"{more.workload:15} {more.protocol:9} {misses:.3f} misses, {found}")
    print(f"instruction_ns: {instruction_ns:.3f}\ncode_miss_ns: {miss_ns:.2f}")


if __name__ == "__main__":
    main()
