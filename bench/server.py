"""A simulated transaction beside a real one, on one core. It runs under with_cluster.sh."""

import os
import re
import time
from pathlib import Path

from measure import ROUNDS, compare_costs, cost_of, fail_on_a_miss, pin_to_one_core, simulate

CLIENTS, SCALE, SECONDS = 80, 100, 5
TRANSACTIONS = {"select-only": 300_000, "tpcb-like": 25_000}


def server_processes() -> list[int]:
    postmaster = int((Path(os.environ["PGDATA"]) / "postmaster.pid").read_text().split()[0])
    children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
    return [postmaster, *map(int, children)]


def server_cpu_s() -> float:
    """Backends that have ended count under the postmaster's children."""
    time.sleep(0.5)
    ticks = 0
    for process in server_processes():
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def real_cpu_s(workload: str) -> float:
    before = server_cpu_s()
    load = ("--client", CLIENTS, "--jobs", CLIENTS, "--time", SECONDS)
    client = cost_of("pgbench", "-n", "--builtin", workload, "--protocol", "prepared", *load)
    processed = re.findall(r"actually processed: (\d+)", client.output)[0]
    return (server_cpu_s() - before + client.cpu_s) / int(processed)


def main() -> None:
    if os.environ.get("PGDATA") != os.environ.get("PGHOST", "") + "/data":
        raise SystemExit("error: run this through with_cluster.sh, as 'make bench' does")
    release = re.findall(r"\d+", cost_of("postgres", "--version").output)[0]
    cost_of("pgbench", "--initialize", "--scale", SCALE)
    cost_of("psql", "-c", "CREATE EXTENSION pg_prewarm", "-c", "CHECKPOINT")
    cost_of("psql", "-c", "SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'pgbench%'")
    pin_to_one_core()
    for process in server_processes():
        os.sched_setaffinity(process, os.sched_getaffinity(0))
    alike = ("--machine", "westmere-80", "--postgres", release, "--clients", CLIENTS)
    for workload, transactions in TRANSACTIONS.items():
        real_cpu_s(workload)
        work = ("--workload", workload, "--scale", SCALE)
        pairs = [
            (simulate(transactions, *alike, *work)[0], real_cpu_s(workload)) for _ in range(ROUNDS)
        ]
        compare_costs(f"CPU time over PostgreSQL {release}'s, {workload}", pairs, at_most=0.1)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
