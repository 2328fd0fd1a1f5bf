#!/usr/bin/env bash
# Runs a command beside a scratch cluster of the installed PostgreSQL, which listens on a Unix
# socket only. The command finds it through PGHOST and PGDATA, and finds pgbench on its PATH.
#
# usage: with_cluster.sh COMMAND...
# PG_BIN is the folder of initdb, if that is in an unusual place. SERVER_OPTIONS go to the server.
set -euo pipefail

newest_installed=$(find /usr/lib/postgresql -name initdb 2>/dev/null | sort -V | tail -n 1 || true)
initdb=${PG_BIN:+$PG_BIN/initdb}
initdb=${initdb:-${newest_installed:-$(command -v initdb || true)}}
if [[ ! -x $initdb ]]; then
    echo "error: PostgreSQL's initdb was not found. Install the server, or set PG_BIN to its folder." >&2
    exit 2
fi
PATH=$(dirname "$initdb"):$PATH

# No setting in the caller's environment may point these programs at another server.
unset "${!PG@}"
cluster=$(mktemp -d)
export PGHOST=$cluster PGDATA=$cluster/data PGUSER=pgcurve PGDATABASE=postgres LC_ALL=C

# PostgreSQL refuses to run as root.
as_owner() {
    if ((EUID == 0)); then
        (cd "$cluster" && setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

clean_up() {
    as_owner pg_ctl stop --mode immediate >/dev/null 2>&1 || true
    rm -rf "$cluster"
}
trap clean_up EXIT
if ((EUID == 0)); then
    chown nobody "$cluster"
fi

as_owner initdb --username pgcurve --auth trust --no-sync >/dev/null
as_owner pg_ctl start --wait --log "$cluster/log" \
    --options "-c listen_addresses= -c unix_socket_directories=$cluster -c shared_buffers=2GB -c max_wal_size=8GB ${SERVER_OPTIONS:-}" >/dev/null
"$@"
