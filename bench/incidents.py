"""Incidents on a real server beside their simulation. docs/incidents.md has the method."""

import csv
import sys
from contextlib import nullcontext
from pathlib import Path

import incident_server as server
from incident_cases import INCIDENTS, Case, Incident
from incident_server import Observation
from measure import BUILT, PGCURVE, cost_of, keep

FOLDER = BUILT / "incidents"
COMPARED = ["wal_records", "wal_bytes", "multixact_members", "subtransaction_slru_reads"]
# A count below this, for each transaction, is only the server's background work.
COUNT_MIN = 0.5


def table(name: str) -> list[dict[str, str]]:
    with (FOLDER / name).open() as file:
        return list(csv.DictReader(file))


def options(incident: Incident, case: Case) -> list[object]:
    path = FOLDER / "workload.ron"
    block = "true" if incident.in_block else "false"
    path.write_text(
        f"(format: 1, tables: [{incident.tables.format(**case.values)}], transactions: "
        f'[(name: "t", block: {block}, statements: [{incident.statements.format(**case.values)}])])'
    )
    settings = incident.healthy.settings | case.settings
    pairs = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return ["--workload", path, "--clients", incident.clients, *pairs]


def calibrate(incident: Incident, healthy: Observation) -> Path:
    """Only the healthy case is used: its flush time, and its throughput for `calibrate`."""
    measured, scenario = FOLDER / "healthy.csv", FOLDER / "calibrated.ron"
    measured.write_text(f"clients,tps\n{incident.clients},{healthy.tps}\n")
    syncs = healthy.counts["syncs"]
    flush_us = 1000 * healthy.counts["sync_ms"] / syncs if syncs > 0 else 100
    release = int(server.sql("SHOW server_version_num")) // 10_000
    given = (
        f"--postgres {release} --protocol {incident.protocol} --threads {server.THREADS} "
        f"--set shared_buffers=2GB --set full_page_writes=off --set log_flush_us={flush_us:.0f}"
    )
    own = ["--machine", FOLDER / "machine.ron", *options(incident, incident.healthy)]
    fitting = ["--measured", measured, "--out", scenario]
    cost_of(PGCURVE, "calibrate", *given.split(), *own, *fitting)
    return scenario


def simulate(incident: Incident, case: Case, scenario: Path) -> Observation:
    cost_of(PGCURVE, "run", scenario, *options(incident, case), "--runs", 1, "--out", FOLDER)
    waits = table("waits.csv")
    return Observation(
        float(table("results.csv")[0]["tps"]),
        {f"{row['wait_event_type']}:{row['wait_event']}": float(row["sessions"]) for row in waits},
        {row["counter"]: float(row["per_transaction"]) for row in table("counts.csv")},
    )


def top_wait(seen: Observation) -> str:
    """Among the backends that are not waiting for their clients."""
    active = [state for state in seen.states if state != "Client:ClientRead"]
    return max(active, key=seen.states.__getitem__).replace("CPU:CPU", "CPU")


def compare(incident: Incident) -> tuple[bool, bool, list[bool]]:
    """Whether the top wait, the loss and each count agree."""
    cases = [incident.healthy, incident.troubled]
    with server.standby() if incident.has_standby else nullcontext():
        real = [server.observe(incident, case) for case in cases]
    scenario = calibrate(incident, real[0])
    simulated = [simulate(incident, case, scenario) for case in cases]
    print(f"\n{incident.name}, {incident.clients} clients{'real':>20}{'simulated':>22}")
    tops = [top_wait(pair[1]) for pair in (real, simulated)]
    losses = [1 - pair[1].tps / pair[0].tps for pair in (real, simulated)]
    keep(f"loss: {incident.name}", losses[1] / losses[0])
    lines = [
        ("healthy tps", [f"{pair[0].tps:.0f}" for pair in (real, simulated)], True),
        ("top wait", tops, tops[0] == tops[1]),
        ("loss", [f"{loss:.0%}" for loss in losses], abs(losses[1] / losses[0] - 1) <= 1 / 3),
    ]
    for key in COMPARED:
        counts = [pair[1].counts.get(key, 0.0) for pair in (real, simulated)]
        if counts[0] >= COUNT_MIN:
            lines.append(
                (key, [f"{it:.2f}" for it in counts], abs(counts[1] / counts[0] - 1) <= 0.15)
            )
    for what, (one, other), agrees in lines:
        print(f"  {what:28}{one:>22}{other:>22}{'' if agrees else '  differs'}", flush=True)
    return lines[1][2], lines[2][2], [line[2] for line in lines[3:]]


def main() -> int:
    """Any arguments choose the incidents whose names contain one of them."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    server.configure(autovacuum="off", full_page_writes="off", track_wal_io_timing="on")
    cost_of(PGCURVE, "machine", "import", "--out", FOLDER / "machine.ron")
    chosen = [it for it in INCIDENTS if any(word in it.name for word in sys.argv[1:] or [""])]
    tops, losses, counts = zip(*map(compare, chosen), strict=True)
    targets = [
        ("The top wait agrees", tops, 7 / 8),
        ("The loss is within a third", losses, 6 / 8),
        ("Counts are within 15%", [agrees for own in counts for agrees in own], 1.0),
    ]
    print()
    verdicts = [sum(found) >= share * len(found) for _, found, share in targets]
    for (what, found, share), is_met in zip(targets, verdicts, strict=True):
        keep(what, sum(found) / len(found))
        verdict = "met" if is_met else "MISSED"
        print(f"{what} in {sum(found)} of {len(found)}, for a target of {share:.0%}: {verdict}")
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
