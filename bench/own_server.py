"""The time that `import` takes for 5,000 statements, and `capacity` for a machine of 64 CPUs."""

import csv
import random

from measure import PGCURVE, SCRATCH, cost_of, fail_on_a_miss, report

STATEMENTS, TABLES = 5000, 400
IMPORT_S_MAX, CAPACITY_S_MAX = 30, 60
TEXTS = [
    "SELECT c{n} FROM t{a} WHERE id = $1",
    "SELECT a.c{n} FROM t{a} a JOIN t{b} b ON b.id = a.other WHERE a.id = $1 ORDER BY 1 LIMIT $2",
    "UPDATE t{a} SET c{n} = $2 WHERE id = $1",
    "INSERT INTO t{a} (c{n}) VALUES ($1)",
]


def main() -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    statistics, scenario, draws = SCRATCH / "many.csv", SCRATCH / "many.ron", random.Random(1)
    with statistics.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["query", "calls", "total_exec_time"])
        for n in range(1, STATEMENTS + 1):
            text = draws.choice(TEXTS).format(n=n, a=n % TABLES, b=draws.randrange(TABLES))
            calls = 200_000 // n + draws.randrange(50)
            table.writerow([text, calls, calls * draws.lognormvariate(-2.5, 1)])
    common = ("--machine", "r7g.16xlarge", "--jobs", 2)
    options = ("--interval", 60, "--clients", 256, "--out", scenario)
    seconds = cost_of(PGCURVE, "import", statistics, *common, *options).wall_s
    report("import, over its allowance", [seconds / IMPORT_S_MAX], f"{seconds:.1f} s", at_most=1)
    loads = {"imported": [str(scenario)], "tpcb-like": ["--workload", "tpcb-like"]}
    for name, load in loads.items():
        seconds = cost_of(
            PGCURVE, "capacity", *load, *common, "--p99", "20ms", "--out", SCRATCH
        ).wall_s
        what = f"capacity of {name}, over its allowance"
        report(what, [seconds / CAPACITY_S_MAX], f"{seconds:.1f} s", at_most=1)
    fail_on_a_miss()


if __name__ == "__main__":
    main()
