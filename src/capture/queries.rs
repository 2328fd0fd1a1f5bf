//! Every statement that `capture` sends. They are constants: nothing from a server becomes SQL.
//!
//! Each has the mark `/* pgcurve */`, by which its own entry in pg_stat_statements is left out.

use std::ops::RangeInclusive;

pub const MARK: &str = "/* pgcurve */";
pub const STATEMENTS: &str = "pg_stat_statements";
pub const STATEMENTS_INFO: &str = "pg_stat_statements_info";

pub const GUARDS: &str = "SET /* pgcurve */ statement_timeout = '15s';
    SET /* pgcurve */ lock_timeout = '2s';
    SET /* pgcurve */ default_transaction_read_only = on;
    SET /* pgcurve */ search_path = pg_catalog;
    SET /* pgcurve */ DateStyle = ISO;
    SET /* pgcurve */ TimeZone = GMT";

pub const GREETING: &str =
    "SELECT /* pgcurve */ current_setting('server_version_num')::int / 10000 AS release,
    pg_has_role('pg_read_all_stats', 'usage') AS sees_all,
    (SELECT set_config('search_path', 'pg_catalog, ' || extnamespace::regnamespace::text, false)
     FROM pg_extension WHERE extname = 'pg_stat_statements') AS search_path";

/// `query_id` came in 14, and a row's text is compared instead where it is null.
pub const ACTIVITY: [&str; 2] = [
    "SELECT /* pgcurve */ state, wait_event_type || ':' || wait_event, NULL::bigint, query,
        extract(epoch FROM query_start - xact_start)::float8,
        extract(epoch FROM clock_timestamp() - statement_timestamp())::float8, query LIKE '%$1%'
     FROM pg_stat_activity
     WHERE backend_type = 'client backend' AND datname = current_database() AND pid <> pg_backend_pid()",
    "SELECT /* pgcurve */ state, wait_event_type || ':' || wait_event, query_id,
        CASE WHEN query_id IS NULL THEN query END,
        extract(epoch FROM query_start - xact_start)::float8,
        extract(epoch FROM clock_timestamp() - statement_timestamp())::float8, query LIKE '%$1%'
     FROM pg_stat_activity
     WHERE backend_type = 'client backend' AND datname = current_database() AND pid <> pg_backend_pid()",
];

/// Without the texts, which is cheap.
pub const CALLS: &str =
    "SELECT /* pgcurve */ concat_ws(' ', userid, dbid, queryid) AS entry, sum(calls) AS calls
    FROM pg_stat_statements(false) GROUP BY 1";

pub const CONNECTIONS: &str = "SELECT /* pgcurve */ count(*) AS connections,
    count(*) FILTER (WHERE is_ours AND (state <> 'idle' OR state_change > started)) AS connections_used,
    count(*) FILTER (WHERE is_ours AND client_port = -1) AS over_unix_sockets,
    count(*) FILTER (WHERE is_ours AND (client_addr <<= '127.0.0.0/8' OR client_addr = '::1')) AS over_loopback,
    count(*) FILTER (WHERE is_ours AND client_addr IS NOT NULL) AS over_tcp,
    max(greatest(age(backend_xmin), age(backend_xid))) FILTER (WHERE xact_start < started) AS long_transaction_xids,
    pg_is_in_recovery() AS is_standby
    FROM (SELECT *, datname = current_database() AS is_ours FROM pg_stat_activity) a,
        (SELECT backend_start AS started FROM pg_stat_activity WHERE pid = pg_backend_pid()) own
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";

pub struct Query {
    pub file: &'static str,
    pub sql: &'static str,
    pub releases: RangeInclusive<u32>,
    pub is_optional: bool,
}

const fn query(file: &'static str, sql: &'static str) -> Query {
    Query { file, sql, releases: 0..=u32::MAX, is_optional: false }
}

const fn optional(file: &'static str, releases: RangeInclusive<u32>, sql: &'static str) -> Query {
    Query { file, sql, releases, is_optional: true }
}

pub static FACTS: [Query; 3] = [
    // A setting that is free text may hold a password or a host. The session's own are not the server's.
    query(
        "settings",
        "SELECT /* pgcurve */ name,
            CASE WHEN name = 'synchronous_standby_names' AND setting <> '' THEN 'some' ELSE setting END AS setting, unit
         FROM pg_settings
         WHERE source <> 'session' AND (vartype <> 'string'
            OR name IN ('server_version', 'shared_preload_libraries', 'synchronous_standby_names'))
         ORDER BY name",
    ),
    // The planner's own sizes take no lock on a table.
    query(
        "tables",
        "SELECT /* pgcurve */ n.nspname AS schemaname, c.relname,
            greatest(c.reltuples, 0)::bigint AS reltuples, c.relpages,
            (SELECT count(*) FROM pg_index WHERE indrelid = c.oid) AS indexes,
            EXISTS (SELECT FROM pg_depend d JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S'
                    WHERE d.refobjid = c.oid AND d.classid = 'pg_class'::regclass) AS has_sequence,
            (SELECT min(attname) FROM pg_partitioned_table JOIN pg_attribute
             ON attrelid = partrelid AND attnum = partattrs[0] WHERE partrelid = c.oid) AS partition_key,
            pn.nspname AS parent_schema, p.relname AS parent
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
         LEFT JOIN pg_inherits i ON i.inhrelid = c.oid AND c.relispartition
         LEFT JOIN pg_class p ON p.oid = i.inhparent LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
         WHERE c.relkind IN ('r', 'p', 'm') AND n.nspname !~ '^(pg_|information_schema$)'
         ORDER BY 1, 2",
    ),
    query(
        "foreign_keys",
        "SELECT /* pgcurve */ n.nspname AS schemaname, c.relname,
            pn.nspname AS referenced_schema, p.relname AS referenced
         FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
         JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
         WHERE k.contype = 'f' AND k.conparentid = 0
         ORDER BY 1, 2, 3, 4",
    ),
];

pub static COUNTERS: [Query; 6] = [
    query(
        STATEMENTS,
        "SELECT /* pgcurve */ now(), d.datname = current_database() AS is_captured, s.*
         FROM pg_stat_statements s JOIN pg_database d ON d.oid = s.dbid ORDER BY calls DESC, queryid",
    ),
    query(
        "pg_stat_database",
        "SELECT /* pgcurve */ now(), * FROM pg_stat_database WHERE datname = current_database()",
    ),
    optional("pg_stat_wal", 14..=17, "SELECT /* pgcurve */ now(), * FROM pg_stat_wal"),
    optional(
        "pg_stat_wal",
        18..=u32::MAX,
        "SELECT /* pgcurve */ now(), w.*, io.* FROM pg_stat_wal w,
            (SELECT sum(fsyncs) AS wal_sync, sum(fsync_time) AS wal_sync_time, sum(write_time) AS wal_write_time
             FROM pg_stat_io WHERE object = 'wal' AND context = 'normal') io",
    ),
    optional(STATEMENTS_INFO, 14..=u32::MAX, "SELECT /* pgcurve */ * FROM pg_stat_statements_info"),
    query(
        "pg_stat_user_tables",
        "SELECT /* pgcurve */ schemaname, relname, seq_scan, idx_scan, n_tup_ins, n_tup_upd, n_tup_del,
            n_tup_hot_upd, n_live_tup FROM pg_stat_user_tables ORDER BY 1, 2",
    ),
];
