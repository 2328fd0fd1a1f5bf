"""Running a program for its cost, and printing a ratio beside its target."""

import csv
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BUILT = Path(__file__).resolve().parent.parent / "target"
SCRATCH = BUILT / "bench" / "scratch"
PGCURVE = BUILT / "release" / "pgcurve"
ROUNDS = int(os.environ.get("ROUNDS", "5"))
FIGURES = BUILT / "real-server.json"
MISSED: list[str] = []


@dataclass(frozen=True)
class Cost:
    output: str
    cpu_s: float
    wall_s: float
    peak_mib: float


def cost_of(*command: object) -> Cost:
    words = [str(word) for word in command]
    quiet = os.environ | {"SC_COPYRIGHT_MESSAGE": "DISABLE"}
    start = time.monotonic()
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=quiet
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(words)} failed:\n{output}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Cost(output, cpu_s, time.monotonic() - start, usage.ru_maxrss / 1024)


def pgcurve(*options: object, program: Path = PGCURVE) -> Cost:
    return cost_of(program, "run", *options, "--out", SCRATCH)


def table(name: str) -> list[dict[str, str]]:
    """Of the last run."""
    with (SCRATCH / name).open() as file:
        return list(csv.DictReader(file))


def installed_build() -> Path:
    """The one that with_cluster.sh has put on the path."""
    return Path(shutil.which("initdb") or "initdb").parent.parent


def simulate(transactions: int, *options: object, program: Path = PGCURVE) -> tuple[float, Cost]:
    """One run of one point: CPU seconds for each transaction, start and report included."""
    warm_up = 0.25
    length = ("--set", f"transactions={transactions}", "--set", f"warm_up={warm_up}")
    one_run = ("--runs", 1, "--jobs", 1, "--protocol", "prepared")
    cost = pgcurve(*one_run, *length, *options, program=program)
    return cost.cpu_s / (transactions * (1 + warm_up)), cost


def machine(like: str, **topology: int) -> Path:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path = SCRATCH / f"{like}-{'x'.join(map(str, topology.values()))}.ron"
    fields = ", ".join(f"{key}: {count}" for key, count in topology.items())
    path.write_text(f'Machine(format: 1, like: "{like}", topology: ({fields}))')
    return path


def pin_to_one_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def report(
    what: str,
    ratios: Sequence[float],
    detail: str,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """Each ratio is of runs made one after the other, so a change in the host's pace cancels."""
    ratio = statistics.median(ratios)
    is_met = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    target = f"at most {at_most}" if at_least is None else f"at least {at_least}"
    target = target if None in (at_least, at_most) else f"{at_least} to {at_most}"
    spread = f"({min(ratios):.3g} to {max(ratios):.3g})" if len(ratios) > 1 else ""
    verdict = "met" if is_met else "MISSED"
    print(f"{what:56} {ratio:6.3g} {spread:18} {target:13} {verdict:7} {detail}", flush=True)
    if not is_met:
        MISSED.append(what)


def keep(name: str, value: float) -> None:
    """For the scoreboard."""
    figures = json.loads(FIGURES.read_text()) if FIGURES.exists() else {}
    FIGURES.write_text(json.dumps(figures | {name: value}, indent=1))


def compare_costs(what: str, pairs: Sequence[tuple[float, float]], at_most: float) -> None:
    """Reports the first cost of a transaction over the second."""
    costs = " and ".join(f"{statistics.median(s) * 1e6:.1f}" for s in zip(*pairs, strict=True))
    ratios = [first / second for first, second in pairs]
    report(what, ratios, f"{costs} us a transaction", at_most=at_most)


def fail_on_a_miss() -> None:
    if MISSED:
        raise SystemExit(f"Missed: {'; '.join(MISSED)}")
