"""The CPU time of `map` and `capacity` beside that in an earlier build, which is the argument."""

import sys

from measure import PGCURVE, SCRATCH, cost_of, fail_on_a_miss, report

FIVE_MACHINES = "m6i.large,m6i.2xlarge,c7g.4xlarge,r7i.8xlarge,r7g.16xlarge"
MAP = "map --quick --machine skylake-48 --patch lwlock_fetch_add=on"
QUESTIONS = {
    "map --quick": MAP,
    # Only the later build searches for workloads, so here alone both do the same.
    "a map of one workload": f"{MAP} --workload tpcb-like",
    "capacity": f"capacity --p99 20ms --workload tpcb-like --machine {FIVE_MACHINES}",
}


def main() -> None:
    for name, question in QUESTIONS.items():
        now, earlier = (
            cost_of(program, *question.split(), "--out", SCRATCH / "questions").cpu_s
            for program in (PGCURVE, sys.argv[1])
        )
        detail = f"{now:.0f} and {earlier:.0f} s"
        report(f"CPU time of {name} over the release's", [now / earlier], detail, at_most=0.33)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
