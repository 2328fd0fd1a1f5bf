"""Captures each of six loads at a third of its capacity, predicts that capacity, and measures it.

Run it through with_cluster.sh, with pg_stat_statements loaded, as `make real` does.
"""

import csv
import os
import re
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from incident_server import STATES, cluster, output_of
from measure import PGCURVE, fail_on_a_miss, keep, report

HERE = Path(__file__).resolve().parent
OUT = PGCURVE.parent.parent / "real"
SECONDS = int(os.environ.get("DURATION", "5"))
CAPTURE_SECONDS = 3 * SECONDS
ROUNDS = int(os.environ.get("ROUNDS", "3"))
# New backends fill their caches and fault their pages in.
WARM_UP_SECONDS = 2
# A shared disk stalls for tens of milliseconds now and then, whatever the load.
PROMISE_MS = 100
# For every load's capacity, for all loads but one, and for the totals.
TOLERANCE = 0.35
CLOSE = 0.2
TOTALS_TOLERANCE = 0.1
# These scripts send two statements outside a block, which the server counts as two transactions.
TWO_TRANSACTIONS = ("look", "account")
SET_UP = "CREATE EXTENSION pg_stat_statements; CREATE ROLE watcher LOGIN IN ROLE pg_monitor"
# It counts as a capacity of 0, so as a miss, and the other loads go on.
REFUSAL = "error: no capacity is given"
HALVINGS = 3
CPUS_FULL = 0.9
# Events that share out one wait.
FAMILIES = {
    "Lock:tuple": "Lock:transactionid",
    "IO:WALSync": "LWLock:WALWrite",
    "IO:WalSync": "LWLock:WALWrite",
}


@dataclass(frozen=True)
class Load:
    name: str
    application: str
    weights: dict[str, int]
    connections: int
    protocol: str = "prepared"

    def command(self, seconds: int, rate: float | None = None) -> list[str]:
        folder = HERE / self.application
        scripts = [f"--file={folder / name}.sql@{weight}" for name, weight in self.weights.items()]
        pace = [] if rate is None else [f"--rate={rate:.0f}"]
        options = [
            f"--client={self.connections}",
            "--jobs=2",
            f"--time={WARM_UP_SECONDS + seconds}",
            *pace,
        ]
        return ["pgbench", "--no-vacuum", f"--protocol={self.protocol}", *options, *scripts]


LOADS = [
    Load("browsing", "shop", {"look": 60, "account": 34, "visit": 4, "buy": 1, "send": 1}, 32),
    Load("sale", "shop", {"look": 20, "account": 5, "visit": 5, "buy": 60, "send": 10}, 32),
    Load("tracking", "shop", {"look": 3, "account": 1, "visit": 94, "buy": 1, "send": 1}, 4),
    Load("reporting", "shop", {"look": 1200, "account": 700, "visit": 99, "report": 1}, 16),
    Load("tables", "tables", {"read_write": 1}, 16, "simple"),
    Load("forum", "forum", {"read": 70, "post": 15, "work": 15}, 16, "extended"),
]


def measure(load: Load, rate: float | None) -> tuple[float, float]:
    """The throughput and the 99th percentile in ms. A late transaction's wait counts as latency."""
    output_of([*load.command(SECONDS, rate), "--log", "--log-prefix=times"])
    ends: list[tuple[float, float]] = []
    for log in cluster().glob("times.*"):
        lines = (line.split() for line in log.read_text().splitlines())
        ends += ((int(words[4]) + int(words[5]) / 1e6, int(words[2]) / 1e3) for words in lines)
        log.unlink()
    start = min(ends)[0] + WARM_UP_SECONDS
    times_ms = [ms for end, ms in ends if end >= start]
    return len(times_ms) / (max(ends)[0] - start), statistics.quantiles(times_ms, n=100)[98]


def cpu_ticks() -> tuple[int, int]:
    """Those spent idle, and all."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def flat_out(load: Load) -> tuple[float, str]:
    """The throughput with no pause, and what limits it."""
    watcher = subprocess.Popen(
        ["psql", "-XAt"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    assert watcher.stdin and watcher.stdout
    watcher.stdin.write(STATES.replace("0.02", "0.1"))
    watcher.stdin.close()
    ticks = [cpu_ticks()]
    timer = threading.Timer(SECONDS, lambda: ticks.append(cpu_ticks()))
    timer.start()
    tps, _ = measure(load, None)
    idle, whole = (now - then for then, now in zip(*ticks, strict=True))
    watcher.terminate()
    states = Counter(FAMILIES.get(state, state) for state in watcher.stdout.read().split())
    waits = [state for state, _ in states.most_common() if not state.startswith(("CPU", "Client"))]
    is_full = 1 - idle / whole >= CPUS_FULL and (not waits or 2 * states[waits[0]] < states.total())
    return tps, "CPU" if is_full or not waits else waits[0]


def keeps_promise(load: Load, rate: float) -> bool:
    tps, p99_ms = measure(load, rate)
    print(f"  {rate:.0f} a second: {tps:.0f} done, p99 {p99_ms:.1f} ms", file=sys.stderr)
    return tps > 0.95 * rate and p99_ms <= PROMISE_MS


def measured_capacity(load: Load, tps: float) -> float:
    """By halving. One stall of a shared host must not decide it, so a rate gets two tries."""
    low, high = 0.5 * tps, 1.3 * tps
    for _ in range(HALVINGS):
        rate = (low + high) / 2
        is_kept = keeps_promise(load, rate) or keeps_promise(load, rate)
        low, high = (rate, high) if is_kept else (low, rate)
    return (low + high) / 2


def predicted_capacity(load: Load, rate: float) -> tuple[float, str]:
    folder, machine = OUT / load.name, OUT / "machine.ron"
    with subprocess.Popen(load.command(CAPTURE_SECONDS + 1, rate), stdout=subprocess.DEVNULL):
        time.sleep(WARM_UP_SECONDS)
        capture = ["capture", "user=watcher", f"--seconds={CAPTURE_SECONDS}", f"--out={folder}"]
        output_of([str(PGCURVE), *capture])
    scenario = f"{folder}.ron"
    printed = output_of([str(PGCURVE), "machine", "import", f"--out={machine}"])
    printed += output_of(
        [str(PGCURVE), "import", str(folder), f"--machine={machine}", f"--out={scenario}"]
    )
    # The measurement keeps the connections of the capture, and does not take the best pool.
    question = [scenario, f"--p99={PROMISE_MS}ms", f"--clients={load.connections}"]
    command = [str(PGCURVE), "capacity", *question, f"--out={folder}-results"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    (OUT / f"{load.name}.txt").write_text(printed + answer.stdout + answer.stderr)
    if REFUSAL in answer.stderr:
        return 0, "no answer"
    if answer.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{answer.stderr}")
    with open(f"{folder}-results/capacity.csv") as table:
        found = next(csv.DictReader(table))
    return float(found["rate"]), FAMILIES.get(found["limit"], found["limit"])


def totals(load: Load) -> dict[str, float]:
    """Simulated over reported, from what `import` has printed."""
    table = (OUT / f"{load.name}.txt").read_text().split(" in all ")[1].split("\n\n")[0]
    rows = re.findall(r"^ (\S.*?)  +([\d,]+) +([\d,]+)", table, re.MULTILINE)
    return {
        what: int(simulated.replace(",", "")) / int(reported.replace(",", ""))
        for what, reported, simulated in rows
    }


@dataclass(frozen=True)
class Judged:
    # The predicted capacity over the measured one.
    ratio: float
    limit: str
    is_limit_found: bool
    worst_total_error: float


def judge(load: Load) -> Judged:
    weights = load.weights
    each = 1 + sum(weights.get(name, 0) for name in TWO_TRANSACTIONS) / sum(weights.values())
    rates: list[tuple[float, float]] = []
    limits: list[tuple[str, str]] = []
    for _ in range(ROUNDS):
        output_of(["psql", "-X", "--command=VACUUM ANALYZE", "--command=CHECKPOINT"])
        tps, limit = flat_out(load)
        rate, predicted_limit = predicted_capacity(load, tps / 3)
        print(f"{load.name}: {tps:.0f} flat out, {rate / each:.0f} predicted", file=sys.stderr)
        rates.append((rate / each, measured_capacity(load, tps)))
        limits.append((predicted_limit, limit))
    detail = " and ".join(f"{statistics.median(it):.0f}" for it in zip(*rates, strict=True))
    ratios = [predicted / measured for predicted, measured in rates]
    what = f"{load.name}: predicted over measured capacity"
    report(what, ratios, f"{detail} scripts a second", 1 - TOLERANCE, 1 + TOLERANCE)
    same = [float(predicted == measured) for predicted, measured in limits]
    report(f"{load.name}: the same limit", same, " and ".join(statistics.mode(limits)), at_least=1)
    what, worst = max(totals(load).items(), key=lambda total: abs(total[1] - 1))
    report(
        f"{load.name}: the worst total", [worst], what, 1 - TOTALS_TOLERANCE, 1 + TOTALS_TOLERANCE
    )
    ratio, is_found = statistics.median(ratios), statistics.median(same) == 1
    keep(f"capacity: {load.name}", ratio)
    return Judged(ratio, statistics.mode(limits)[1], is_found, abs(worst - 1))


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    loads = [load for load in LOADS if load.name in sys.argv[1:]] or LOADS
    schemas = sorted({f"--file={HERE / load.application / 'schema.sql'}" for load in loads})
    output_of(["psql", "-X", "--set=ON_ERROR_STOP=1", f"--command={SET_UP}", *schemas])
    judged = [judge(load) for load in loads]
    close = sum(abs(it.ratio - 1) <= CLOSE for it in judged)
    keep("capacity: close", close)
    keep("capacity: limits found", sum(it.is_limit_found for it in judged))
    keep("capacity: worst total", max(it.worst_total_error for it in judged))
    report("capacities within 20%", [close], f"of {len(loads)}", at_least=len(loads) - 1)
    kinds = sorted({it.limit for it in judged})
    report("different limits", [len(kinds)], ", ".join(kinds), at_least=min(3, len(loads)))
    fail_on_a_miss()


if __name__ == "__main__":
    main()
