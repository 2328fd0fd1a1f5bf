//! `capture` connects as psql does, and leaves nothing behind on the connection.

use std::net::TcpListener;

use super::{PRELOADED, WATCHER, beside_a_cluster};
use crate::Desk;

/// Prints 1 or 0 for psql and then for `capture`: whether it got in.
/// PgBouncer itself sets these anew for each client that differs from the last.
const PGBOUNCER_SETS: &str =
    "application_name|client_encoding|DateStyle|TimeZone|standard_conforming_strings";

const TRY: &str = r#"try() {
    psql -Xwqc '' "$1" >/dev/null 2>&1 && printf 1 || printf 0
    $PRODUCT capture "$1" --seconds 1 --out shop >said 2>&1; cat said >>errors
    grep -q 'cannot connect' said && printf '0 ' || printf '1 '
}"#;

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Each case is a shell line that ends in `try`, and whether the connection is to be made.
fn assert_as_psql(set_up: &str, cases: &[(&str, bool)]) {
    let (desk, port) = (Desk::new(), free_port());
    let lines: Vec<&str> = cases.iter().map(|case| case.0).collect();
    let script = format!(
        "export PGPORT={port}; {WATCHER}\n{TRY}\n{set_up}\nexport PGUSER=watcher\n{}",
        lines.join("\n")
    );
    let options = format!("{PRELOADED} -c listen_addresses=127.0.0.1 -c port={port}");
    let printed = beside_a_cluster(&desk, &options, &script);
    let expected: String = cases.iter().map(|case| if case.1 { "11 " } else { "00 " }).collect();
    assert_eq!(printed, expected, "{}", desk.read("errors"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_asks_for_more_than_the_server_offers_is_refused() {
    assert_as_psql(
        "mkdir empty",
        &[
            ("try \"host=$PWD/empty,127.0.0.1\"", true),
            ("try \"host=$PWD/empty,127.0.0.1 sslmode=require\"", false),
            ("try 'hostaddr=127.0.0.1 sslmode=require'", false),
            ("PGREQUIRESSL=1 try host=127.0.0.1", false),
            ("PGGSSENCMODE=require try host=127.0.0.1", false),
            ("PGREQUIREPEER=somebody_else try ''", false),
            ("PGTARGETSESSIONATTRS=read-only try ''", false),
            ("try 'target_session_attrs=read-write gssencmode=disable'", true),
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn certificates_are_verified_and_the_password_file_is_read() {
    // The server's certificate has a Common Name alone and no extension, as many a guide makes it.
    let set_up = r#"psql -Xq -c "SET password_encryption = 'scram-sha-256'" -c "ALTER ROLE watcher PASSWORD 'a:b'"
        printf '[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = sha256\ndefault_crl_days = 1\n' >ca.conf
        touch index; mkdir empty
        {
            for ca in ca other; do
                openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=$ca -keyout $ca.key -out $ca.crt
            done
            openssl req -nodes -newkey rsa:2048 -subj /CN=localhost -keyout $PGDATA/server.key |
                openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 7 -out $PGDATA/server.crt
            openssl ca -config ca.conf -cert ca.crt -keyfile ca.key -revoke $PGDATA/server.crt
            openssl ca -config ca.conf -cert ca.crt -keyfile ca.key -gencrl -out revoked.crl
        } >/dev/null 2>&1
        chown --reference $PGDATA $PGDATA/server.*
        printf 'local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n' >$PGDATA/pg_hba.conf
        psql -Xq -c 'ALTER SYSTEM SET ssl = on' -c 'SELECT pg_reload_conf()' >/dev/null
        until psql -XAtc 'SHOW ssl' | grep -q on; do sleep 0.05; done
        (umask 077; printf '%s:*:*:watcher:a\\:b\n' localhost 127.0.0.1 >pgpass)
        export PGPASSFILE=pgpass PGSSLROOTCERT=ca.crt"#;
    assert_as_psql(
        set_up,
        &[
            ("try 'postgresql://localhost/postgres?sslmode=verify-full'", true),
            ("try \"host=$PWD/empty,127.0.0.1\"", true),
            ("try 'host=127.0.0.1 sslmode=verify-full'", false),
            ("try 'host=localhost sslmode=verify-ca sslrootcert=other.crt'", false),
            ("PGSSLCRL=revoked.crl try 'host=localhost sslmode=verify-full'", false),
            ("PGPASSWORD=wrong try host=localhost", false),
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn through_pgbouncer_a_capture_leaves_the_one_pooled_connection_as_it_was() {
    let desk = Desk::new();
    desk.write("buy.sql", "UPDATE t SET n = n + 1;\n");
    let script = format!(
        r#"{WATCHER} -c 'CREATE TABLE t AS SELECT 0 AS n; GRANT ALL ON t TO watcher'
        echo '"watcher" ""' >$PGHOST/users
        printf '%s\n' '[databases]' "postgres = host=$PGHOST" '[pgbouncer]' "unix_socket_dir = $PGHOST" \
            'listen_port = 6432' 'auth_type = trust' "auth_file = $PGHOST/users" 'pool_mode = transaction' \
            'default_pool_size = 1' >$PGHOST/pgbouncer.ini
        PATH=$PATH:/usr/sbin pgbouncer --quiet $( ((EUID == 0)) && echo --user=nobody) $PGHOST/pgbouncer.ini &
        pooler=$!; export PGPORT=6432 PGUSER=watcher
        for try in {{1..200}}; do psql -Xqc 'SELECT' >/dev/null 2>&1 && break; sleep 0.05; done
        state() {{ psql -XAt -c 'SELECT pg_backend_pid(), count(*) FROM pg_prepared_statements' -c 'SELECT name, setting FROM pg_settings' \
            -c "SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '{PGBOUNCER_SETS}'"; }}
        state >before
        pgbench -n -f buy.sql -R 50 -T 3 >/dev/null & load=$!
        $PRODUCT capture --seconds 2 --out shop >/dev/null 2>&1; echo capture $?
        wait $load; echo load $?
        state >after; psql -Xqf buy.sql; echo update $?; kill $pooler"#
    );
    assert_eq!(beside_a_cluster(&desk, PRELOADED, &script), "capture 0\nload 0\nupdate 0\n");
    assert!(desk.read("before").contains("statement_timeout|0"));
    assert_eq!(desk.read("before"), desk.read("after"));
    assert!(desk.read("shop/pg_stat_statements_2.csv").contains("UPDATE t SET n = n + $1"));
}
