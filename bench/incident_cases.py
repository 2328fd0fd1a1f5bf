"""The incidents, each as PostgreSQL runs it and as pgcurve is told of it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """The healthy or the troubled side of an incident."""

    # Values for the `{...}` of the scripts and of the workload.
    values: dict[str, object] = field(default_factory=dict)
    # For pgcurve's `--set`, and for the session's own `SET`.
    settings: dict[str, object] = field(default_factory=dict)
    server_options: str = ""
    pgbench_options: tuple[str, ...] = ()
    # Run in a transaction that then stays open.
    long_transaction: str = ""
    is_pooled: bool = False


@dataclass(frozen=True)
class Incident:
    name: str
    clients: int
    schema: str
    script: str
    tables: str
    statements: str
    healthy: Case
    troubled: Case
    protocol: str = "prepared"
    has_standby: bool = False
    # Seconds of load before the measured ones.
    lead_s: int = 1
    in_block: bool = False


def numbers(table: str, rows: int) -> str:
    return (
        f"CREATE TABLE {table} (id int PRIMARY KEY, n int DEFAULT 0);"
        f"INSERT INTO {table} SELECT generate_series(1, {rows});"
    )


def declared(table: str, more: str = "") -> str:
    return f'(name: "{table}", rows: {{rows}}, fixed: true, rows_per_page: 226, {more})'


PICK = "\\set id random(1, {rows})\n"
READ = PICK + "SELECT n FROM items WHERE id = :id;"
READING = '(plan_us: 12.5, execute_us: 5, steps: [Read(table: "items")])'
LOG = "CREATE TABLE log (id bigserial PRIMARY KEY, item int);"
LOG_DECLARED = '(name: "log", rows: 0, key: Ascending, rows_per_page: 185, {references})'
APPEND = "INSERT INTO log (item) VALUES (1);"
APPENDING = '(plan_us: 10, execute_us: 4, steps: [Insert(table: "log"), {more}])'
MANY: dict[str, object] = {"rows": 100_000}
PLAIN_LOG: dict[str, object] = {"references": "", "more": ""}
SUBXIDS = 300_000

INCIDENTS = [
    Incident(
        "a synchronous standby",
        clients=8,
        schema=LOG,
        script=APPEND,
        tables=LOG_DECLARED,
        statements=APPENDING,
        healthy=Case(
            PLAIN_LOG,
            {"standby": "sync", "standby_location": "local", "synchronous_commit": "local"},
            "-c synchronous_commit=local",
        ),
        troubled=Case(PLAIN_LOG, {"synchronous_commit": "on"}, "-c synchronous_commit=on"),
        has_standby=True,
    ),
    Incident(
        "foreign keys to one row",
        clients=64,
        schema=numbers("items", 100_000) + LOG.replace("item int", "item int REFERENCES items"),
        script=PICK + "BEGIN;\nINSERT INTO log (item) VALUES (:id);\n\\sleep 2 ms\nCOMMIT;",
        tables=declared("items") + ", " + LOG_DECLARED.format(references='references: ["items"]'),
        statements=APPENDING.format(more="Pause(ms: 2)"),
        healthy=Case(MANY),
        troubled=Case({"rows": 1}),
        in_block=True,
    ),
    Incident(
        "FOR UPDATE on one row",
        clients=16,
        schema=numbers("items", 100_000),
        script=PICK
        + "BEGIN;\nSELECT n FROM items WHERE id = :id FOR UPDATE;\n"
        + "UPDATE items SET n = n + 1 WHERE id = :id;\nCOMMIT;",
        tables=declared("items", "spare_rows: 200"),
        statements='(plan_us: 14, execute_us: 8, steps: [Lock(table: "items")]), '
        '(plan_us: 14.5, execute_us: 9, steps: [Update(table: "items", row: Same)])',
        healthy=Case(MANY),
        troubled=Case({"rows": 1}),
    ),
    Incident(
        "one advisory lock",
        clients=16,
        schema=LOG,
        script=PICK + f"BEGIN;\nSELECT pg_advisory_xact_lock(:id);\n{APPEND}\nCOMMIT;",
        tables=LOG_DECLARED.format(references=""),
        statements="(plan_us: 4, execute_us: 3, steps: [AdvisoryLock(keys: {rows})]), "
        + APPENDING.format(more=""),
        healthy=Case(MANY),
        troubled=Case({"rows": 1}),
    ),
    Incident(
        "NOTIFY in each commit",
        clients=16,
        schema=LOG,
        script=f"BEGIN;\n{APPEND}\n{{sql}};\nCOMMIT;",
        tables=LOG_DECLARED.format(references=""),
        statements=APPENDING.format(more="") + ", (execute_us: 2, steps: [{step}])",
        healthy=Case({"sql": "SELECT 1", "step": ""}),
        troubled=Case({"sql": "NOTIFY news", "step": "Notify"}),
    ),
    Incident(
        "a queue behind a held xmin",
        clients=4,
        schema=numbers("items", 400_000),
        script="DELETE FROM items WHERE id = "
        "(SELECT id FROM items ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED);",
        tables=declared("items", "key: Ascending").replace("{rows}", "400000"),
        statements="(plan_us: 35, execute_us: 18, "
        'steps: [Delete(table: "items", row: Oldest, skip_locked: true)])',
        healthy=Case(settings={"autovacuum": "off", "elapsed_s": 10}),
        troubled=Case(settings={"long_transaction": "snapshot"}, long_transaction="SELECT 1"),
        lead_s=8,
    ),
    Incident(
        "subtransaction overflow",
        clients=16,
        schema=numbers("items", SUBXIDS),
        script=READ,
        tables=declared("items", "batch_updated: true"),
        statements=READING,
        healthy=Case({"rows": SUBXIDS}),
        troubled=Case(
            {"rows": SUBXIDS},
            {"long_transaction": "xid", "long_transaction_subxids": SUBXIDS},
            long_transaction=f"DO $$ BEGIN FOR i IN 1..{SUBXIDS} LOOP BEGIN "
            "UPDATE items SET n = 1 WHERE id = i; "
            "EXCEPTION WHEN OTHERS THEN RAISE; END; END LOOP; END $$",
        ),
    ),
    Incident(
        "PgBouncer beside the server",
        clients=16,
        schema=numbers("items", 100_000),
        script=READ,
        tables=declared("items"),
        statements=READING,
        healthy=Case(MANY),
        troubled=Case(MANY, {"pooler": "pgbouncer", "pool_size": 8}, is_pooled=True),
        protocol="simple",
    ),
    Incident(
        "a connection for each transaction",
        clients=8,
        schema=numbers("items", 100_000),
        script=READ,
        tables=declared("items"),
        statements=READING,
        healthy=Case(MANY),
        troubled=Case(MANY, {"reconnect": "on"}, pgbench_options=("--connect",)),
        protocol="simple",
    ),
]
