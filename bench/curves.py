"""Judges the curves that scripts/real.sh has predicted and measured. Its folder is the argument."""

import csv
import statistics
import sys
from pathlib import Path

from measure import fail_on_a_miss, keep, report


def main() -> None:
    with (Path(sys.argv[1]) / "results.csv").open() as table:
        predicted = [row for row in csv.DictReader(table) if row["role"] == "predicted"]
    errors = [abs(float(row["tps"]) / float(row["measured_tps"]) - 1) for row in predicted]
    keep("curves: median error", statistics.median(errors))
    keep("curves: worst error", max(errors))
    report("The error of the predicted points", errors, f"of {len(errors)}", at_most=0.15)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
