"""pgcurve's engine beside SystemC, SimPy and NeXosim, each on one thread.

N processes think for an exponential time, take one first-come-first-served lock, hold it for an
exponential time N times shorter, and release it. A program takes N and the simulated seconds. It
prints the cycles and their total seconds from request to release.
"""

import math
import statistics
import sys
from pathlib import Path

from measure import BUILT, ROUNDS, cost_of, fail_on_a_miss, pin_to_one_core, report

HOLD_S = 1e-3
# The command, and simulated seconds that take it about a second.
PROGRAMS: dict[str, tuple[list[object], int]] = {
    "pgcurve": ([BUILT / "bench/release/in_pgcurve"], 10_000),
    "SystemC": ([BUILT / "bench/in_systemc"], 3_000),
    "SimPy": ([sys.executable, Path(__file__).parent / "lock/in_simpy.py"], 250),
    "NeXosim": ([BUILT / "bench/release/in_nexosim"], 1_000),
}
TARGETS = {"SystemC": 8, "SimPy": 50, "NeXosim": 2}


def exact(processes: int) -> tuple[float, float]:
    """Cycles a second and the mean response, by mean value analysis."""
    queued = rate = response = 0.0
    for count in range(1, processes + 1):
        response = HOLD_S * (1 + queued)
        rate = count / (HOLD_S * processes + response)
        queued = rate * response
    return rate, response


def cycles_per_cpu_second(name: str, processes: int) -> float:
    command, seconds = PROGRAMS[name]
    cost = cost_of(*command, processes, seconds)
    cycles, total_response = (float(word) for word in cost.output.split()[-2:])
    rate, response = exact(processes)
    # About four standard errors. The queue forgets its length only in some N cycles.
    checks = [
        ("rate", cycles / seconds, rate, 4 / math.sqrt(cycles)),
        ("response", total_response / cycles, response, 4 * math.sqrt(processes / cycles)),
    ]
    for what, found, expected, tolerance in checks:
        if abs(found / expected - 1) > tolerance:
            raise SystemExit(f"{name}, N = {processes}: the {what} is {found}, not {expected}")
    return cycles / cost.cpu_s


def main() -> None:
    pin_to_one_core()
    for processes in (64, 4096):
        rounds = [
            {name: cycles_per_cpu_second(name, processes) for name in PROGRAMS}
            for _ in range(ROUNDS)
        ]
        speed = {name: statistics.median(each[name] for each in rounds) for name in PROGRAMS}
        for peer, target in TARGETS.items():
            report(
                f"Lock cycles over {peer}'s, N = {processes}",
                [each["pgcurve"] / each[peer] for each in rounds],
                f"{speed['pgcurve']:,.0f} and {speed[peer]:,.0f} a second",
                at_least=target,
            )
    print("All four agree with the exact rate and response time.")


if __name__ == "__main__":
    main()
    fail_on_a_miss()
