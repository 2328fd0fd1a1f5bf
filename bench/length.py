"""A run's cost must grow no faster than its length, on hot rows too."""

from measure import PGCURVE, ROUNDS, SCRATCH, cost_of, fail_on_a_miss, report, simulate

LOAD = ("--machine", "westmere-80", "--clients", 80)
PILOT_TRANSACTIONS = 1000
# Several times what the start and the report cost.
SHORT_RUN_S = 0.5
GROWTH_MAX = 12


def ten_times(workload: str, scale: int) -> None:
    def cpu_s(transactions: int) -> float:
        return simulate(transactions, *LOAD, "--workload", workload, "--scale", scale)[1].cpu_s

    count = PILOT_TRANSACTIONS
    while (short := cpu_s(count)) < SHORT_RUN_S:
        count *= 2
    ratios = [cpu_s(10 * count) / short]
    # A square would be far above the target, so only a ratio near it needs more rounds.
    if ratios[0] > 10:
        ratios += [cpu_s(10 * count) / cpu_s(count) for _ in range(ROUNDS - 1)]
    what = f"Ten times as long: {workload}, scale {scale}"
    report(what, ratios, f"from {count:,} transactions", at_most=GROWTH_MAX)


def main() -> None:
    for line in cost_of(PGCURVE, "list", "workloads").output.splitlines():
        for scale in (1, 100):
            ten_times(line.split()[0], scale)
    hot_rows = (*LOAD, "--workload", "tpcb-like", "--scale", 1, "--runs", 1, "--jobs", 2)
    seconds = cost_of(PGCURVE, "explain", *hot_rows, "--out", SCRATCH).wall_s
    report("Minutes to explain tpcb-like at scale 1", [seconds / 60], "with two jobs", at_most=2)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
