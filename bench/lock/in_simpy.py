"""The lock model in SimPy. engine.py describes the model and the arguments."""

import random
import sys
from collections.abc import Generator

import simpy

HOLD_S = 1e-3


def main() -> None:
    processes, seconds = int(sys.argv[1]), float(sys.argv[2])
    environment = simpy.Environment()
    lock = simpy.Resource(environment)
    exponential = random.Random(1).expovariate
    cycles, response = 0, 0.0

    def process() -> Generator[simpy.Event, None, None]:
        nonlocal cycles, response
        while True:
            yield environment.timeout(exponential(1 / (HOLD_S * processes)))
            asked_at = environment.now
            with lock.request() as request:
                yield request
                yield environment.timeout(exponential(1 / HOLD_S))
            cycles += 1
            response += environment.now - asked_at

    for _ in range(processes):
        environment.process(process())
    environment.run(until=seconds)
    print(cycles, response)


if __name__ == "__main__":
    main()
