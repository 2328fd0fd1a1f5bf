//! Every statement that `capture` sends. Nothing from a server becomes SQL.
//!
//! Each has the mark `/* pgcurve */`, by which its own entry in pg_stat_statements is left out.

use std::ops::RangeInclusive;

pub const MARK: &str = "/* pgcurve */";
pub const STATEMENTS: &str = "pg_stat_statements";
pub const STATEMENTS_INFO: &str = "pg_stat_statements_info";
pub const DATABASE: &str = "pg_stat_database";

/// They begin every transaction, and end with it.
pub const GUARDS: [&str; 4] = [
    "SET /* pgcurve */ LOCAL TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY",
    "SET /* pgcurve */ LOCAL statement_timeout = '15s'",
    "SET /* pgcurve */ LOCAL lock_timeout = '2s'",
    "SET /* pgcurve */ LOCAL search_path = pg_catalog",
];

/// Finds the extension's views and fixes the form of times, until the transaction ends.
const FOR_COUNTERS: &str = "SELECT /* pgcurve */ set_config('DateStyle', 'ISO', true),
    set_config('TimeZone', 'GMT', true),
    set_config('search_path', 'pg_catalog, ' || extnamespace::regnamespace::text, true)
    FROM pg_extension WHERE extname = 'pg_stat_statements'";

pub const GREETING: &str =
    "SELECT /* pgcurve */ current_setting('server_version_num')::int / 10000 AS release,
    pg_has_role('pg_read_all_stats', 'usage') AS sees_all, pg_backend_pid() AS pid,
    inet_server_addr() AS address, current_setting('port') AS port,
    EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_stat_statements') AS has_extension";

/// The view's own function takes less time to plan. `query_id` came in 14, and a row's text is
/// compared instead where it is null.
pub fn activity(release: u32) -> String {
    let id = if release >= 14 { "query_id" } else { "NULL::bigint" };
    format!(
        "SELECT /* pgcurve */ state, wait_event_type, wait_event, {id} AS id,
            CASE WHEN {id} IS NULL THEN query END AS query,
            extract(epoch FROM query_start - xact_start) AS offset_s,
            pid, usesysid, client_addr AS address, strpos(query, '$' || '1') > 0 AS has_parameters,
            (state <> 'idle' OR state_change > now() - interval '1 s')
                AND strpos(query, '/* pgcurve */') = 0 AS is_at_work,
            extract(epoch FROM clock_timestamp() - statement_timestamp()) AS worked_s
         FROM pg_stat_get_activity(NULL)
         WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
            AND datid = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )
}

/// Without the texts, which is cheap.
pub const CALLS: &[&str] = &[
    FOR_COUNTERS,
    "SELECT /* pgcurve */ concat_ws(' ', userid, dbid, queryid) AS entry, sum(calls) AS calls
    FROM pg_stat_statements(false) GROUP BY 1",
];

/// After a watch of so many seconds.
pub fn connections(seconds: f64) -> String {
    format!(
        "SELECT /* pgcurve */ count(*) AS connections,
            count(*) FILTER (WHERE datname = current_database()
                AND (state <> 'idle' OR state_change > started)) AS connections_used,
            max(greatest(age(backend_xmin), age(backend_xid)))
                FILTER (WHERE xact_start < started) AS long_transaction_xids,
            pg_is_in_recovery() AS is_standby
         FROM pg_stat_activity, (SELECT now() - make_interval(secs => {seconds:.3}) AS started) watch
         WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
}

/// A setting that is free text may hold a password or a host, so only these few are read.
pub const SETTINGS: &str = "SELECT /* pgcurve */ name, unit, source,
        CASE WHEN name = 'synchronous_standby_names' AND setting <> '' THEN 'some' ELSE setting END AS setting,
        has_table_privilege('pg_file_settings', 'SELECT') AS may_read_files
    FROM pg_settings
    WHERE vartype <> 'string'
        OR name IN ('server_version', 'shared_preload_libraries', 'synchronous_standby_names')
    ORDER BY name";

pub const FILE_SETTINGS: &str = "SELECT /* pgcurve */ s.name, f.setting
    FROM pg_file_settings f JOIN pg_settings s ON lower(s.name) = lower(f.name)
    WHERE f.applied AND s.vartype <> 'string' ORDER BY f.seqno";

pub const OVERRIDES: &str =
    "SELECT /* pgcurve */ setrole AS role, s.name, split_part(pair, '=', 2) AS setting
    FROM pg_db_role_setting, unnest(setconfig) pair
    JOIN pg_settings s ON lower(s.name) = lower(split_part(pair, '=', 1))
    WHERE s.vartype <> 'string'
        AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    ORDER BY setrole <> 0, setdatabase <> 0";

pub const LOGINS: &str = "SELECT /* pgcurve */ oid AS role FROM pg_roles WHERE rolcanlogin";

pub struct Query {
    pub file: &'static str,
    pub statements: &'static [&'static str],
    pub releases: RangeInclusive<u32>,
    pub is_optional: bool,
}

const fn query(file: &'static str, statements: &'static [&'static str]) -> Query {
    Query { file, statements, releases: 0..=u32::MAX, is_optional: false }
}

const fn optional(
    file: &'static str,
    releases: RangeInclusive<u32>,
    statements: &'static [&'static str],
) -> Query {
    Query { file, statements, releases, is_optional: true }
}

pub static FACTS: [Query; 2] = [
    // The planner's own sizes take no lock on a table.
    query(
        "tables.csv",
        &["SELECT /* pgcurve */ n.nspname AS schemaname, c.relname,
            greatest(c.reltuples, 0)::bigint AS reltuples, c.relpages, c.relpersistence,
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
         ORDER BY 1, 2"],
    ),
    query(
        "foreign_keys.csv",
        &["SELECT /* pgcurve */ n.nspname AS schemaname, c.relname,
            pn.nspname AS referenced_schema, p.relname AS referenced
         FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
         JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
         WHERE k.contype = 'f' AND k.conparentid = 0
         ORDER BY 1, 2, 3, 4"],
    ),
];

pub static COUNTERS: [Query; 6] = [
    query(
        STATEMENTS,
        &[FOR_COUNTERS, "SELECT /* pgcurve */ now(), d.datname = current_database() AS is_captured, s.*
         FROM pg_stat_statements s JOIN pg_database d ON d.oid = s.dbid ORDER BY calls DESC, queryid"],
    ),
    query(
        DATABASE,
        &[FOR_COUNTERS, "SELECT /* pgcurve */ now(), * FROM pg_stat_database WHERE datname = current_database()"],
    ),
    optional("pg_stat_wal", 14..=17, &[FOR_COUNTERS, "SELECT /* pgcurve */ now(), * FROM pg_stat_wal"]),
    optional(
        "pg_stat_wal",
        18..=u32::MAX,
        &[FOR_COUNTERS, "SELECT /* pgcurve */ now(), w.*, io.* FROM pg_stat_wal w,
            (SELECT sum(fsyncs) AS wal_sync, sum(fsync_time) AS wal_sync_time, sum(write_time) AS wal_write_time
             FROM pg_stat_io WHERE object = 'wal' AND context = 'normal') io"],
    ),
    optional(STATEMENTS_INFO, 14..=u32::MAX, &[FOR_COUNTERS, "SELECT /* pgcurve */ now(), * FROM pg_stat_statements_info"]),
    query(
        "pg_stat_user_tables",
        &["SELECT /* pgcurve */ schemaname, relname, seq_scan, idx_scan, n_tup_ins, n_tup_upd, n_tup_del,
            n_tup_hot_upd, n_live_tup FROM pg_stat_user_tables ORDER BY 1, 2"],
    ),
];
