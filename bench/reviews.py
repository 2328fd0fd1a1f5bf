"""Whether a default `map` finds cases as large as any that `run` finds on a built-in workload.

The arguments are folders of the gallery that hold a map. `run` tries every machine and load of
a map, with other seeds. The map misses if `run` is sure of a larger case.
"""

import csv
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import BUILT, PGCURVE, cost_of, fail_on_a_miss, report

LIBRARY = BUILT.parent / "scenarios" / "workloads"
WORKLOADS = sorted(it.stem for it in LIBRARY.glob("*.ron") if not it.stem.startswith("stress"))
OF_PGBENCH = {"select-only", "simple-update", "tpcb-like"}
WITH_SQL = [it for it in WORKLOADS if it in OF_PGBENCH or (LIBRARY / "sql" / f"{it}.sql").exists()]
BRIEFLY = ["--set=run_length=0.05", "--set=stretch_max=1", "--set=steps_max=3000000"]
BRIEFLY_ON_BUILDS = ["--set=run_length=0.25", "--set=stretch_max=1"]
# A shorter run can end before a slowdown sets in, and be sure of a gain that does not last.
IN_EARNEST = ["--seed=4", "--set=steps_max=500000000"]
# So many gains, and so many losses, get five brief pairs. The surest of those are run in earnest.
SEMI_FINALISTS = 10
FINALISTS = 2
EDIT = "edit-"


@dataclass(frozen=True)
class Subject:
    options: list[str]
    workloads: list[str]
    briefly: list[str]
    # Each round's number of cases, and its options.
    rounds: list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Case:
    workload: str
    machine: str
    clients: str
    gain: float
    # The end of the noise's interval that is nearer to 0, or 0 without a verdict.
    surely: float

    def __str__(self) -> str:
        place = f"{self.workload} on {self.machine} at {self.clients}"
        return f"{self.gain:+.1f}% (surely {self.surely:+.1f}%) for {place}"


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


def run(subject: Subject, workload: str, machine: str, clients: str, *options: str) -> list[Case]:
    out = BUILT / "bench" / "reviews"
    load = [f"--workload={workload}", f"--machine={machine}", f"--clients={clients}"]
    cost_of(PGCURVE, "run", *subject.options, *load, *options, f"--out={out}")
    return cases_in(out / "comparison.csv", workload=workload, machine=machine)


def leading(cases: list[Case], size: Callable[[Case], float], count: int) -> list[Case]:
    """Each from another workload, so that a noisy one cannot take every place."""
    largest = {it.workload: it for it in sorted(cases, key=size) if size(it) > 0}
    return sorted(largest.values(), key=size, reverse=True)[:count]


def extreme(subject: Subject, brief: list[Case], sign: int) -> Case | None:
    """The largest gain or loss that `run` is sure of, at its default length."""
    cases = leading(brief, lambda it: sign * it.gain, SEMI_FINALISTS)
    for count, options in subject.rounds:
        places = [(it.workload, it.machine, it.clients) for it in cases[:count]]
        again = [run(subject, *place, *options)[0] for place in places]
        cases = leading(again, lambda it: sign * it.surely, count)
    return next(iter(cases), None)


def subject_of(name: str, conditions: list[str]) -> Subject:
    if not name.startswith(EDIT):
        rounds = [(SEMI_FINALISTS, [*BRIEFLY, "--seed=3"]), (FINALISTS, IN_EARNEST)]
        return Subject([name, *conditions], WORKLOADS, BRIEFLY, rounds)
    builds = [f"{it}={BUILT / 'builds' / it}" for it in ("master", name.removeprefix(EDIT))]
    options = [f"--build={','.join(builds)}", "--scale=10", *conditions]
    # Five pairs of real builds take minutes however brief they are, so there is no semi-final.
    final = (FINALISTS, ["--seed=4", "--set=stretch_max=4"])
    return Subject(options, WITH_SQL, BRIEFLY_ON_BUILDS, [final])


def judge(name: str) -> None:
    path = BUILT.parent / "reports" / name / "map.csv"
    cells, subject = cases_in(path), subject_of(name, conditions_in(path))
    once = [*subject.briefly, "--runs=1", "--seed=2"]
    brief = [
        case
        for machine in sorted({cell.machine for cell in cells})
        for workload in subject.workloads
        for case in run(subject, workload, machine, loads_of(machine, cells), *once)
    ]
    for sign, which in (1, "best"), (-1, "worst"):
        sure = [it for it in cells if sign * it.surely > 0]
        mapped = max(sure, key=lambda it: abs(it.gain), default=None)
        found = extreme(subject, brief, sign)
        lead = abs(mapped.gain if mapped else 0) - abs(found.surely if found else 0)
        detail = f"map {mapped or 'is sure of none'}; run {found or 'is sure of none'}"
        report(f"{name}: the {which} case, in points beyond run's", [lead], detail, at_least=0)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        judge(argument)
    fail_on_a_miss()
