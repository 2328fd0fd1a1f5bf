"""How time and memory grow with the machine, the connections and the jobs."""

import statistics
from collections.abc import Callable
from pathlib import Path

from measure import (
    ROUNDS,
    compare_costs,
    fail_on_a_miss,
    machine,
    pgcurve,
    report,
    simulate,
    table,
)


def westmere(sockets: int, cores: int) -> Path:
    return machine("westmere-80", sockets=sockets, cores_per_cache=cores)


def uncontended(cpus: int) -> float:
    """Long statements keep the clients apart, so each must get its one CPU's full share."""
    load = ("--machine", westmere(cpus // 10, 10), "--clients", cpus, "--set", "cpu_factor=200")
    cpu_s, _ = simulate(150_000, *load)
    useful = next(row for row in table("time.csv") if row["activity"] == "CPU")
    if float(useful["percent"]) < 95:
        raise SystemExit(f"{cpus} CPUs contend: only {useful['percent']}% of the time is useful")
    return cpu_s


def among_idle(idle: int) -> float:
    return simulate(80_000, "--postgres", 13, "--clients", 48, "--idle", idle)[0]


def writing(clients: int) -> float:
    load = ("--machine", "westmere-80", "--workload", "tpcb-like", "--clients", clients)
    # With fewer than 30 for each client, the run would be measured again at that length.
    return simulate(64_000, *load)[0]


def compare(what: str, cost: Callable[[int], float], sizes: tuple[int, int], most: float) -> None:
    small, large = sizes
    compare_costs(what, [(cost(large), cost(small)) for _ in range(ROUNDS)], most)


def main() -> None:
    compare("Cost at 800 CPUs over that at 80", uncontended, (80, 800), 3)
    compare("Cost at 10,000 idle over that at 1,000", among_idle, (1000, 10_000), 3)
    compare("Cost of writing at 2,048 clients over that at 80", writing, (80, 2048), 2.5)
    for workload in ("select-only", "tpcb-like"):
        load = ("--machine", westmere(32, 32), "--clients", 10_000, "--scale", 10_000)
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
    fail_on_a_miss()
