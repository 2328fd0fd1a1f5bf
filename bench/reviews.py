"""Whether a default `map` finds cases as large as any that `run` finds on a built-in workload.

The arguments are scenarios whose maps `make` has left in target/reports. `run` tries the machines
of a map's best and worst case, at the map's loads and with another seed.
"""

import csv
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import BUILT, PGCURVE, cost_of, fail_on_a_miss, report

WORKLOADS = sorted(
    path.stem
    for path in (BUILT.parent / "scenarios" / "workloads").glob("*.ron")
    if not path.stem.startswith("stress")
)
BRIEFLY = ["--runs=1", "--set=run_length=0.05", "--set=stretch_max=1", "--set=steps_max=5000000"]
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


def run(scenario: str, workload: str, machine: str, clients: str, options: list[str]) -> list[Case]:
    out = BUILT / "bench" / "reviews" / scenario
    load = [f"--workload={workload}", f"--machine={machine}", f"--clients={clients}"]
    cost_of(PGCURVE, "run", scenario, *load, *options, "--seed=2", f"--out={out}")
    return cases_in(out / "comparison.csv", workload=workload, machine=machine)


def judge(scenario: str) -> None:
    folder = BUILT / "reports" / scenario
    cells, whole = cases_in(folder / "map.csv"), json.loads((folder / "map.json").read_text())
    conditions = [f"--set={pair}" for pair in whole["conditions"]]
    loads = {
        row["machine"]: ",".join(str(cell["clients"]) for cell in row["cells"])
        for row in whole["rows"]
    }
    extremes = {
        sign: max(cells, key=lambda it: (sign * it.surely > 0, sign * it.gain)) for sign in (1, -1)
    }
    brief = [
        case
        for machine in sorted({cell.machine for cell in extremes.values()})
        for workload in WORKLOADS
        for case in run(scenario, workload, machine, loads[machine], conditions + BRIEFLY)
    ]
    for sign, name in (1, "best"), (-1, "worst"):
        largest = {it.workload: it for it in sorted(brief, key=lambda it: sign * it.gain)}
        leading = sorted(largest.values(), key=lambda it: -sign * it.gain)[:FINALISTS]
        earnest = [
            run(scenario, it.workload, it.machine, it.clients, conditions + IN_EARNEST)[0]
            for it in leading
        ]
        found, mapped = max(earnest, key=lambda it: sign * it.surely), extremes[sign]
        size = max(0, sign * mapped.gain) if mapped.surely else 0
        lead = size - max(0, sign * found.surely)
        detail = f"map {mapped}; run {found}, surely {found.surely:+.1f}%"
        report(f"{scenario}: the {name} case, in points beyond run's", [lead], detail, at_least=0)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        judge(argument)
    fail_on_a_miss()
