"""The CPU time of a cold `make build`, beside that of the commit that is the argument."""

import shutil
import sys

from measure import BUILT, SCRATCH, cost_of, fail_on_a_miss, report


def cold_build_s(commit: str) -> float:
    folder, archive = SCRATCH / "building", SCRATCH / "building.tar"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    cost_of("git", "-C", BUILT.parent, "archive", "--output", archive, commit)
    cost_of("tar", "-xf", archive, "-C", folder)
    return cost_of("make", "-C", folder, "build").cpu_s


def main() -> None:
    now, earlier = cold_build_s("HEAD"), cold_build_s(sys.argv[1])
    detail = f"{now:.0f} and {earlier:.0f} s"
    report("CPU time of a cold build over the release's", [now / earlier], detail, at_most=1.5)


if __name__ == "__main__":
    main()
    fail_on_a_miss()
