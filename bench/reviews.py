"""Whether a default `map` finds cases as large as any that `run` finds on a built-in workload.

The arguments are scenarios whose maps are in the gallery. `run` tries every machine and load of
a map, with another seed. The map misses if `run` is sure of a larger case.
"""

import csv
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import BUILT, PGCURVE, cost_of, fail_on_a_miss, report

WORKLOADS = sorted(
    path.stem
    for path in (BUILT.parent / "scenarios" / "workloads").glob("*.ron")
    if not path.stem.startswith("stress")
)
BRIEFLY = ["--runs=1", "--set=run_length=0.05", "--set=stretch_max=1", "--set=steps_max=3000000"]
IN_EARNEST = ["--set=run_length=0.2", "--set=stretch_max=8", "--set=steps_max=100000000"]
# So many workloads' brief gains, and so many losses, are run in earnest.
FINALISTS = 4


@dataclass(frozen=True)
class Case:
    workload: str
    machine: str
    clients: str
    gain: float
    # The end of the noise's interval that is nearer to 0, or 0 without a verdict.
    surely: float

    def __str__(self) -> str:
        return f"{self.gain:+.1f}% for {self.workload} on {self.machine} at {self.clients}"


def cases_in(path: Path, **known: str) -> list[Case]:
    def case(row: dict[str, str]) -> Case:
        end = {"faster": "gain_low_percent", "slower": "gain_high_percent"}.get(row["verdict"])
        gain, surely = float(row["gain_percent"]), float(row[end]) if end else 0
        return Case(row["workload"], row["machine"], row["clients"], gain, surely)

    with path.open() as file:
        return [case(row | known) for row in csv.DictReader(file)]


def conditions_in(path: Path) -> list[str]:
    """What the map has set in every cell."""
    with path.open() as file:
        each = [set(re.findall(r"--set (\S+)", row["command"])) for row in csv.DictReader(file)]
    return [f"--set={pair}" for pair in sorted(set.intersection(*each))]


def loads_of(machine: str, cells: list[Case]) -> str:
    """Those of the columns, which every workload has."""
    own = [cell for cell in cells if cell.machine == machine]
    each = [{it.clients for it in own if it.workload == cell.workload} for cell in own]
    return ",".join(sorted(set.intersection(*each), key=int))


def run(scenario: str, workload: str, machine: str, clients: str, options: list[str]) -> list[Case]:
    out = BUILT / "bench" / "reviews" / scenario
    load = [f"--workload={workload}", f"--machine={machine}", f"--clients={clients}"]
    cost_of(PGCURVE, "run", scenario, *load, *options, "--seed=2", f"--out={out}")
    return cases_in(out / "comparison.csv", workload=workload, machine=machine)


def judge(scenario: str) -> None:
    path = BUILT.parent / "reports" / scenario / "map.csv"
    cells, conditions = cases_in(path), conditions_in(path)
    extremes = {
        sign: max(cells, key=lambda it: (sign * it.surely > 0, sign * it.gain)) for sign in (1, -1)
    }
    brief = [
        case
        for machine in sorted({cell.machine for cell in cells})
        for workload in WORKLOADS
        for case in run(scenario, workload, machine, loads_of(machine, cells), conditions + BRIEFLY)
    ]
    for sign, name in (1, "best"), (-1, "worst"):
        largest = {it.workload: it for it in sorted(brief, key=lambda it: sign * it.gain)}
        leading = sorted(largest.values(), key=lambda it: -sign * it.gain)[:FINALISTS]
        earnest = [
            run(scenario, it.workload, it.machine, it.clients, conditions + IN_EARNEST)[0]
            for it in leading
        ]
        found = max(earnest, key=lambda it: (sign * it.surely, sign * it.gain))
        mapped = extremes[sign]
        size = max(0, sign * mapped.gain) if mapped.surely else 0
        lead = size - max(0, sign * found.surely)
        sure = f"surely {found.surely:+.1f}%" if sign * found.surely > 0 else "but is sure of none"
        detail = f"map {mapped}; run {found}, {sure}"
        report(f"{scenario}: the {name} case, in points beyond run's", [lead], detail, at_least=0)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        judge(argument)
    fail_on_a_miss()
