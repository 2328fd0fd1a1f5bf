"""What it costs when many connections take turns on few CPUs. It runs under with_cluster.sh."""

import os
import re
import statistics

from measure import (
    PGCURVE,
    ROUNDS,
    SCRATCH,
    cost_of,
    fail_on_a_miss,
    keep,
    pgcurve,
    report,
    table,
)

FEW, MANY = 8, 256
SECONDS = 4
# With more rows, a short run would measure the page faults of new backends.
ROW = "\\set aid random(1, 10000)\n"
READ = "SELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n"
WRITE = "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :aid;\n"
LOADS = {
    "prepared reads": (READ, "prepared"),
    "planned reads": (READ, "simple"),
    "prepared updates": (WRITE, "prepared"),
}
SCRIPT, MACHINE = SCRATCH.parent / "turns.sql", SCRATCH.parent / "turns.ron"


def real_tps(protocol: str, clients: int) -> float:
    """A single thread goes round its connections, as a pool does."""
    load = ("--file", SCRIPT, "--protocol", protocol, "--client", clients, "--jobs", 1)
    output = cost_of("pgbench", "--no-vacuum", "--time", SECONDS, *load).output
    return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[-1])


def simulated_slowdown(protocol: str, release: str) -> float:
    server = ("--machine", MACHINE, "--postgres", release, "--set", "synchronous_commit=off")
    load = ("--script", SCRIPT, "--protocol", protocol, "--scale", 1, "--threads", 1)
    pgcurve(*server, *load, "--clients", f"{FEW},{MANY}")
    few, many = (float(row["tps"]) for row in table("results.csv"))
    return few / many


def main() -> None:
    if os.environ.get("PGDATA") != os.environ.get("PGHOST", "") + "/data":
        raise SystemExit("error: run this through with_cluster.sh, as 'make real' does")
    release = re.findall(r"\d+", cost_of("postgres", "--version").output)[0]
    SCRATCH.mkdir(parents=True, exist_ok=True)
    cost_of(PGCURVE, "machine", "import", "--out", MACHINE)
    cost_of("pgbench", "--initialize", "--fillfactor", 50)
    for name, (statement, protocol) in LOADS.items():
        SCRIPT.write_text(ROW + statement)
        real = [real_tps(protocol, FEW) / real_tps(protocol, MANY) for _ in range(ROUNDS)]
        simulated, measured = simulated_slowdown(protocol, release), statistics.median(real)
        keep(f"turns: {name}", simulated / measured)
        what = f"The slowdown of {name}, simulated over real"
        detail = f"{simulated:.2f} and {measured:.2f} times"
        report(what, [simulated / it for it in real], detail, at_least=0.667, at_most=1.333)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
