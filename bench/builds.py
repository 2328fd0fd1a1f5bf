"""A real build on the simulated machine, beside the same server running by itself.

Run it through with_cluster.sh, as `make bench` does.
"""

import math
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from measure import (
    PGCURVE,
    SCRATCH,
    cost_of,
    fail_on_a_miss,
    installed_build,
    keep,
    pgcurve,
    pin_to_one_core,
    report,
    table,
)

SCALE = 10
CLIENTS = 80
REAL_SECONDS = 5
# A run's measured transactions, and how many more it simulates for each of those.
TRANSACTIONS = {"select-only": 1000, "tpcb-like": 200}
WITH_WARM_UP = 1.3
OPTIONS = {"select-only": ["-S"], "tpcb-like": []}


def score(what: str, ratio: float, detail: str, at_least: float | None, at_most: float) -> None:
    keep(f"build: {what}", ratio)
    report(what, [ratio], detail, at_least, at_most)


def arguments(workload: str, clients: int, transactions: int) -> list[object]:
    load = f"--workload {workload} --clients {clients} --scale {SCALE} --protocol prepared"
    length = f"--runs 1 --jobs 1 --set transactions={transactions} --set fsync=off"
    return ["--build", installed_build(), *load.split(), *length.split()]


def real_s(workload: str, clients: int) -> float:
    """A transaction's time on the one core that the server and pgbench share."""
    options = ["-n", "-M", "prepared", "-c", clients, "-j", clients, "-T", REAL_SECONDS]
    printed = cost_of("pgbench", *options, *OPTIONS[workload]).output
    return 1 / float(re.findall(r"tps = ([\d.]+)", printed)[-1])


def cost_at_many_clients(workload: str) -> None:
    count = TRANSACTIONS[workload]
    short, long = (pgcurve(*arguments(workload, CLIENTS, n)).cpu_s for n in (count, 10 * count))
    each_s = (long - short) / (9 * count * WITH_WARM_UP)
    ratio, detail = each_s / real_s(workload, CLIENTS), f"{each_s * 1e3:.1f} ms a transaction"
    score(f"A build's {workload} over the real server's", ratio, detail, None, 15)
    detail = f"{long:.0f} and {short:.0f} s"
    score(f"Ten times its {workload} transactions", long / short, detail, None, 11)


def one_client() -> None:
    """The speed of this computer's cores is not known, so one is found for both workloads."""
    machine = SCRATCH / "this.ron"
    cost_of(PGCURVE, "machine", "import", "--out", machine)
    real = {workload: real_s(workload, 1) for workload in OPTIONS}

    def ratios(speed: float) -> list[float]:
        found = []
        for workload, seconds in real.items():
            given = ("--machine", machine, "--set", "cores=1", "--set", f"core_speed={speed}")
            pgcurve(*arguments(workload, 1, 1000), *given)
            found.append(float(table("results.csv")[0]["tps"]) * seconds)
        return found

    # Not all of a transaction's time follows the speed, so one step falls short.
    speed = 1.0
    for _ in range(4):
        speed /= math.sqrt(math.prod(ratios(speed)))
    for workload, ratio in zip(real, ratios(speed), strict=True):
        detail = f"really {1 / real[workload]:,.0f} tps; core_speed {speed:.2f}"
        score(f"One client of {workload}, over the real tps", ratio, detail, 0.85, 1.15)


def guests_mb(group: int) -> float:
    """The memory of a process's descendants, in which a shared page counts once."""
    listing = ["ps", "-o", "pid=", "--ppid", str(group)]
    total_mb = 0.0
    for child in subprocess.run(
        listing, capture_output=True, text=True, check=False
    ).stdout.split():
        with suppress(OSError):  # It has ended.
            rollup = Path(f"/proc/{child}/smaps_rollup").read_text()
            total_mb += sum(map(float, re.findall(r"Pss_Anon: +(\d+)", rollup))) / 1024
        total_mb += guests_mb(int(child))
    return total_mb


def peak_mb(clients: int) -> float:
    words = [PGCURVE, "run", *arguments("tpcb-like", clients, 500), "--out", SCRATCH]
    peak = 0.0
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            time.sleep(1)
            peak = max(peak, guests_mb(run.pid))
    return peak


def time_to_a_verdict() -> None:
    builds = f"one={installed_build()},other={installed_build()}"
    cost = pgcurve("--build", builds, "--clients", "1,32,80", "--jobs", 2)
    score("Two builds to a verdict, in minutes", cost.wall_s / 60, "with two jobs", None, 10)


def main() -> None:
    time_to_a_verdict()
    each_mb = (peak_mb(41) - peak_mb(1)) / 40
    if each_mb <= 0:
        raise RuntimeError("the backends' memory could not be read")
    score("A backend's memory, in MB", each_mb, "its private pages", None, 40)
    cost_of("pgbench", "-i", "-s", SCALE)
    for setting in ("fsync", "full_page_writes"):
        cost_of("psql", "-Xc", f"ALTER SYSTEM SET {setting} = off", "-c", "SELECT pg_reload_conf()")
    pin_to_one_core()
    postmaster = (Path(os.environ["PGDATA"]) / "postmaster.pid").read_text().split()[0]
    os.sched_setaffinity(int(postmaster), os.sched_getaffinity(0))
    one_client()
    for workload in OPTIONS:
        cost_at_many_clients(workload)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
