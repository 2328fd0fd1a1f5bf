"""Captures a shop at a third of its capacity, predicts that capacity, and then measures it.

Run it through with_cluster.sh, with pg_stat_statements loaded, as `make real` does.
"""

import csv
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from incident_server import STATES, cluster, output_of
from measure import PGCURVE, fail_on_a_miss, report

SHOP = Path(__file__).resolve().parent / "shop"
OUT = PGCURVE.parent.parent / "real"
SECONDS = int(os.environ.get("DURATION", "5"))
CAPTURE_SECONDS = 4 * SECONDS
# A shared disk stalls for tens of milliseconds now and then, whatever the load.
PROMISE_MS = 100
TOLERANCE = 0.25
HALVINGS = 4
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
    weights: dict[str, int]
    connections: int

    def command(self, seconds: int, rate: float | None = None) -> list[str]:
        scripts = [f"--file={SHOP / name}.sql@{weight}" for name, weight in self.weights.items()]
        pace = [] if rate is None else [f"--rate={rate:.0f}"]
        options = [f"--client={self.connections}", "--jobs=2", f"--time={seconds}", *pace]
        return ["pgbench", "--no-vacuum", "--protocol=prepared", *options, *scripts]


LOADS = [
    Load("browsing", {"look": 60, "account": 34, "visit": 4, "buy": 1, "send": 1}, 32),
    Load("sale", {"look": 20, "account": 5, "visit": 5, "buy": 60, "send": 10}, 32),
    Load("tracking", {"look": 3, "account": 1, "visit": 94, "buy": 1, "send": 1}, 4),
]


def figure(pattern: str, text: str) -> float:
    found = re.search(pattern, text)
    if not found:
        raise SystemExit(f"error: pgbench did not print `{pattern}`:\n{text}")
    return float(found[1])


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
    before = cpu_ticks()
    tps = figure(r"tps = ([\d.]+)", output_of(load.command(SECONDS)))
    idle, whole = (now - then for now, then in zip(cpu_ticks(), before, strict=True))
    watcher.terminate()
    states = Counter(FAMILIES.get(state, state) for state in watcher.stdout.read().split())
    waits = [state for state, _ in states.most_common() if not state.startswith(("CPU", "Client"))]
    is_full = 1 - idle / whole >= CPUS_FULL and (not waits or 2 * states[waits[0]] < states.total())
    return tps, "CPU" if is_full or not waits else waits[0]


def keeps_promise(load: Load, rate: float) -> bool:
    """pgbench counts a late transaction's wait as latency."""
    printed = output_of([*load.command(SECONDS, rate), "--log", "--log-prefix=times"])
    times_us: list[int] = []
    for log in cluster().glob("times.*"):
        times_us += (int(line.split()[2]) for line in log.read_text().splitlines())
        log.unlink()
    is_held = figure(r"tps = ([\d.]+)", printed) > 0.95 * rate
    return is_held and statistics.quantiles(times_us, n=100)[98] <= 1000 * PROMISE_MS


def measured_capacity(load: Load, tps: float) -> float:
    """By halving. One stall of a shared host must not decide it, so a rate gets two tries."""
    low, high = 0.4 * tps, 1.4 * tps
    for _ in range(HALVINGS):
        rate = (low + high) / 2
        is_kept = keeps_promise(load, rate) or keeps_promise(load, rate)
        low, high = (rate, high) if is_kept else (low, rate)
    return (low + high) / 2


def predicted_capacity(load: Load, rate: float) -> tuple[float, str]:
    folder, machine = OUT / load.name, OUT / "machine.ron"
    with subprocess.Popen(load.command(CAPTURE_SECONDS + 4, rate), stdout=subprocess.DEVNULL):
        time.sleep(2)
        capture = ["capture", "user=watcher", f"--seconds={CAPTURE_SECONDS}", f"--out={folder}"]
        output_of([str(PGCURVE), *capture])
    scenario = f"{folder}.ron"
    printed = output_of([str(PGCURVE), "machine", "import", f"--out={machine}"])
    printed += output_of([str(PGCURVE), "import", str(folder), f"--machine={machine}", f"--out={scenario}"])
    printed += output_of([str(PGCURVE), "capacity", scenario, f"--p99={PROMISE_MS}ms", f"--out={folder}-results"])
    (OUT / f"{load.name}.txt").write_text(printed)
    with open(f"{folder}-results/capacity.csv") as table:
        row = next(csv.DictReader(table))
    return float(row["rate"]), FAMILIES.get(row["limit"], row["limit"])


def judge(load: Load) -> str:
    """Returns the limit."""
    output_of(["psql", "-X", "--command=VACUUM ANALYZE", "--command=CHECKPOINT"])
    output_of(load.command(2))
    tps, limit = flat_out(load)
    rate, predicted_limit = predicted_capacity(load, tps / 3)
    # Without the scripts, pgcurve counts the server's transactions, of which two scripts have two.
    weights = load.weights
    rate /= 1 + (weights["look"] + weights["account"]) / sum(weights.values())
    capacity = measured_capacity(load, tps)
    ratio, detail = rate / capacity, f"{rate:.0f} and {capacity:.0f} scripts a second"
    detail += f", captured at {tps / 3:.0f}"
    report(f"{load.name}: predicted over measured capacity", [ratio], detail, 1 - TOLERANCE, 1 + TOLERANCE)
    same = [float(limit == predicted_limit)]
    report(f"{load.name}: the same limit", same, f"{predicted_limit} and {limit}", at_least=1)
    return limit


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    output_of(["psql", "-X", "--set=ON_ERROR_STOP=1", f"--file={SHOP / 'schema.sql'}"])
    loads = [load for load in LOADS if load.name in sys.argv[1:]] or LOADS
    limits = {judge(load) for load in loads}
    report("different limits", [len(limits)], ", ".join(sorted(limits)), at_least=len(loads))
    fail_on_a_miss()


if __name__ == "__main__":
    main()
