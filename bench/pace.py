"""Measures `instruction_ns`: the time of a real build's instruction on the reference core.

The reference core is defined by the times below, which docs/model.md describes. The same
transactions are run for real on a simulated one, whose time rises in a straight line with the pace.
Run it through with_cluster.sh, as `make pace` does. It needs release 15.
"""

import math
import statistics

from measure import SCRATCH, installed_build, pgcurve, table

OVER_REFERENCE = 3.3
MEASURED_US = {
    ("select-only", "simple"): 88,
    ("select-only", "extended"): 105,
    ("select-only", "prepared"): 46,
    ("tpcb-like", "simple"): 495,
    ("tpcb-like", "extended"): 662,
    ("tpcb-like", "prepared"): 343,
}
PACES_NS = (0.1, 0.3)
CORE = "Machine(format: 1, topology: (sockets: 1, cores_per_cache: 1))"
SETTINGS = "--set core_speed=1 --set clock_drop=0 --set crowding=0 --set fsync=off"


def pace_ns(workload: str, protocol: str) -> float:
    machine = SCRATCH / "reference.ron"
    SCRATCH.mkdir(parents=True, exist_ok=True)
    machine.write_text(CORE)
    load = f"--workload {workload} --protocol {protocol} --scale 10 --clients 1 --runs 1"
    sweep = f"instruction_ns={PACES_NS[0]},{PACES_NS[1]}"
    given = ("--build", installed_build(), "--machine", machine, *SETTINGS.split())
    pgcurve(*given, *load.split(), "--set", "transactions=400", "--sweep", sweep)
    fast, slow = (1e6 / float(row["tps"]) for row in table("results.csv"))
    wanted_us = MEASURED_US[workload, protocol] / OVER_REFERENCE
    return PACES_NS[0] + (PACES_NS[1] - PACES_NS[0]) * (wanted_us - fast) / (slow - fast)


def main() -> None:
    paces = {load: pace_ns(*load) for load in MEASURED_US}
    for (workload, protocol), pace in paces.items():
        print(f"{workload:12} {protocol:9} {pace:.3f} ns")
    print(f"instruction_ns: {math.exp(statistics.fmean(map(math.log, paces.values()))):.3f}")


if __name__ == "__main__":
    main()
