"""A simulated transaction's cost beside that in an earlier build, whose path is the argument."""

import sys
from pathlib import Path

from measure import ROUNDS, compare_costs, fail_on_a_miss, machine, pin_to_one_core, simulate

TRANSACTIONS = {"select-only": 400_000, "tpcb-like": 30_000}


def main() -> None:
    earlier = Path(sys.argv[1])
    large = machine("epyc-96", sockets=2, caches_per_node=15, cores_per_cache=6, threads_per_core=2)
    pin_to_one_core()
    for name, clients in (("westmere-80", 80), (large, 360)):
        for workload, count in TRANSACTIONS.items():
            load = ("--machine", name, "--workload", workload, "--clients", clients)
            pairs = [
                (simulate(count, *load)[0], simulate(count, *load, program=earlier)[0])
                for _ in range(ROUNDS)
            ]
            compare_costs(f"Cost over the release's, {workload}, {clients} CPUs", pairs, 0.5)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
