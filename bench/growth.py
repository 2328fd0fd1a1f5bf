"""How time and memory grow with the machine, the connections, the run's length and the jobs."""

import csv
import statistics
from collections.abc import Callable
from pathlib import Path

from measure import ROUNDS, SCRATCH, pgcurve, report, simulate


def machine(sockets: int, cores: int) -> Path:
    path = SCRATCH / f"{sockets}x{cores}.ron"
    topology = f"(sockets: {sockets}, cores_per_cache: {cores})"
    path.write_text(f'Machine(format: 1, like: "westmere-80", topology: {topology})')
    return path


def uncontended(cpus: int) -> float:
    """Long statements keep the clients apart, so each must get its one CPU's full share."""
    load = ("--machine", machine(cpus // 10, 10), "--clients", cpus, "--set", "cpu_factor=200")
    cpu_s, _ = simulate(150_000, *load)
    with (SCRATCH / "time.csv").open() as table:
        useful = next(row for row in csv.DictReader(table) if row["activity"] == "CPU")
    if float(useful["percent"]) < 95:
        raise SystemExit(f"{cpus} CPUs contend: only {useful['percent']}% of the time is useful")
    return cpu_s


def among_idle(idle: int) -> float:
    return simulate(80_000, "--postgres", 13, "--clients", 48, "--idle", idle)[0]


def compare(what: str, cost: Callable[[int], float], small: int, large: int) -> None:
    pairs = [(cost(large), cost(small)) for _ in range(ROUNDS)]
    costs = " and ".join(f"{statistics.median(s) * 1e6:.1f}" for s in zip(*pairs, strict=True))
    report(what, [large / small for large, small in pairs], f"{costs} us a transaction", at_most=3)


def main() -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    compare("Cost at 800 CPUs over that at 80", uncontended, 80, 800)
    compare("Cost at 10,000 idle over that at 1,000", among_idle, 1000, 10_000)
    for workload in ("select-only", "tpcb-like"):
        load = ("--machine", machine(32, 32), "--clients", 10_000, "--scale", 10_000)
        peak = simulate(20_000, "--workload", workload, *load)[1].peak_mib
        what = f"GiB at 1,024 CPUs, 10,000 clients, {workload}"
        report(what, [peak / 1024], f"{peak:.0f} MiB", at_most=1)
    writes = ("--workload", "tpcb-like", "--clients", 8, "--scale", 1000)
    long, short = (simulate(count, *writes)[1].peak_mib for count in (500_000, 50_000))
    what = "Memory of a run ten times as long"
    report(what, [long / short], f"{long:.1f} and {short:.1f} MiB", at_most=1.1)
    times = [[pgcurve("2011-isolation", "--jobs", n).wall_s for n in (1, 2)] for _ in range(ROUNDS)]
    one, two = (statistics.median(side) for side in zip(*times, strict=True))
    ratios = [one / two for one, two in times]
    report("Speed of two jobs over one", ratios, f"{two:.1f} and {one:.1f} s", at_least=1.8)


if __name__ == "__main__":
    main()
