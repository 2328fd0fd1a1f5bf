"""Provokes one case on the scratch cluster of with_cluster.sh, and watches it."""

import os
import pwd
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from incident_cases import Case, Incident

SECONDS = int(os.environ.get("DURATION", "4"))
THREADS = 2
STANDBY_PORT, POOLER_PORT = 5433, 6432
STATES = (
    "SELECT coalesce(wait_event_type || ':' || wait_event, 'CPU:CPU') FROM pg_stat_activity "
    "WHERE backend_type = 'client backend' AND application_name = 'pgbench' \\watch 0.02\n"
)
COUNTERS = {
    "wal_records": "SELECT wal_records FROM pg_stat_wal",
    "wal_bytes": "SELECT wal_bytes FROM pg_stat_wal",
    "multixact_members": "SELECT next_multi_offset FROM pg_control_checkpoint()",
    "subtransaction_slru_reads": "SELECT blks_read FROM pg_stat_slru WHERE name ILIKE 'subtrans%'",
    "syncs": "SELECT wal_sync FROM pg_stat_wal",
    "sync_ms": "SELECT wal_sync_time FROM pg_stat_wal",
}


@dataclass(frozen=True)
class Observation:
    tps: float
    # In any unit, as long as it is the same for all.
    states: dict[str, float]
    # For each transaction.
    counts: dict[str, float]


def cluster() -> Path:
    """It drops tables and changes settings, which it must do to no other server."""
    folder = os.environ.get("PGHOST", "")
    if os.environ.get("PGUSER") != "pgcurve" or os.environ.get("PGDATA") != f"{folder}/data":
        raise SystemExit("error: run this through with_cluster.sh, as 'make incidents' does")
    return Path(folder)


def as_owner(*command: object) -> list[str]:
    group = pwd.getpwnam("nobody").pw_gid
    drop = ["setpriv", "--reuid", "nobody", "--regid", str(group), "--clear-groups"]
    return (drop if os.geteuid() == 0 else []) + [str(word) for word in command]


def output_of(command: list[str], options: str = "") -> str:
    environment = os.environ | {"PGOPTIONS": options}
    done = subprocess.run(command, capture_output=True, text=True, cwd=cluster(), env=environment)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def sql(*statements: str) -> str:
    commands = [word for statement in statements for word in ("--command", statement)]
    return output_of(["psql", "-XqAt", "--set", "ON_ERROR_STOP=1", *commands]).strip()


def configure(**settings: str) -> None:
    changes = (f"ALTER SYSTEM SET {key} = '{value}'" for key, value in settings.items())
    sql(*changes, "SELECT pg_reload_conf()")


@contextmanager
def running(command: list[str]) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=cluster()) as process:
        try:
            yield process
        finally:
            process.terminate()


def tell(process: subprocess.Popen[str], text: str) -> None:
    assert process.stdin
    process.stdin.write(text)
    process.stdin.flush()


@contextmanager
def standby() -> Iterator[None]:
    data = cluster() / "standby"
    output_of(as_owner("pg_basebackup", "-D", data, "--write-recovery-conf", "--checkpoint=fast"))
    options = f"-p {STANDBY_PORT} -c listen_addresses= -c unix_socket_directories={cluster()}"
    output_of(as_owner("pg_ctl", "start", "-D", data, "--log", data / "log", "--options", options))
    try:
        configure(synchronous_standby_names="*")
        yield
    finally:
        configure(synchronous_standby_names="")
        output_of(as_owner("pg_ctl", "stop", "-D", data, "--mode", "immediate"))


@contextmanager
def pooler(pool_size: object) -> Iterator[None]:
    (cluster() / "users").write_text('"pgcurve" ""\n')
    (cluster() / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host={cluster()}\n[pgbouncer]\nlisten_port = {POOLER_PORT}\n"
        f"unix_socket_dir = {cluster()}\nauth_type = trust\nauth_file = users\n"
        f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
    )
    os.environ["PATH"] += ":/usr/sbin"
    with running(as_owner("pgbouncer", "--quiet", "pgbouncer.ini")) as process:
        while not (cluster() / f".s.PGSQL.{POOLER_PORT}").exists() and process.poll() is None:
            time.sleep(0.05)
        yield


@contextmanager
def long_transaction(statement: str) -> Iterator[None]:
    with running(["psql", "-XqAt"]) as psql:
        tell(psql, f"BEGIN ISOLATION LEVEL REPEATABLE READ; {statement}; SELECT 'open';\n")
        assert psql.stdout and "open\n" in psql.stdout
        # Its subxids matter only below a snapshot's xmax.
        sql("SELECT pg_current_xact_id()")
        yield


def counters() -> dict[str, float]:
    values = sql("CHECKPOINT", *COUNTERS.values()).split()
    return dict(zip(COUNTERS, map(float, values), strict=True))


def pgbench(incident: Incident, case: Case, seconds: int) -> tuple[float, int]:
    """The throughput, and the transactions."""
    script = cluster() / "script.sql"
    script.write_text(incident.script.format(**case.values) + "\n")
    command = (
        f"pgbench -n -M {incident.protocol} -c {incident.clients} -j {THREADS} -T {seconds} "
        f"-p {POOLER_PORT if case.is_pooled else 5432} -f"
    )
    said = output_of([*command.split(), str(script), *case.pgbench_options], case.server_options)
    tps, count = re.search(r"tps = ([\d.]+)", said), re.search(r"processed: (\d+)", said)
    assert tps and count, said
    return float(tps[1]), int(count[1])


def observe(incident: Incident, case: Case) -> Observation:
    sql("DROP TABLE IF EXISTS log, items", incident.schema, "VACUUM ANALYZE")
    with ExitStack() as beside:
        if case.is_pooled:
            beside.enter_context(pooler(case.settings["pool_size"]))
        if case.long_transaction:
            beside.enter_context(long_transaction(case.long_transaction))
        pgbench(incident, case, incident.lead_s)
        before, samples = counters(), cluster() / "samples"
        with running(["psql", "-XqAt", "--output", str(samples)]) as sampler:
            tell(sampler, STATES)
            tps, transactions = pgbench(incident, case, SECONDS)
        # A backend reports its statistics as it exits.
        time.sleep(0.3)
        counts = {key: (value - before[key]) / transactions for key, value in counters().items()}
    return Observation(tps, dict(Counter(samples.read_text().split())), counts)
