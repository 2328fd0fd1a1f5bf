#!/usr/bin/env bash
# Measures the installed PostgreSQL with pgbench, calibrates on 1 and 2 clients, and predicts 4 to 64.
#
# usage: real.sh PGCURVE FOLDER
# DURATION (seconds a run), ROUNDS, WORKLOADS and PG_BIN change what is measured.
set -euo pipefail

pgcurve=$(realpath "$1")
out=$2
duration=${DURATION:-3}
rounds=${ROUNDS:-3}
read -ra workloads <<<"${WORKLOADS:-select-only tpcb-like}"
scale=20

newest_installed=$(find /usr/lib/postgresql -name initdb 2>/dev/null | sort -V | tail -n 1 || true)
initdb=${PG_BIN:+$PG_BIN/initdb}
initdb=${initdb:-${newest_installed:-$(command -v initdb || true)}}
if [[ ! -x $initdb ]]; then
    echo "error: PostgreSQL's initdb was not found. Install the server, or set PG_BIN to its folder." >&2
    exit 2
fi
bin=$(dirname "$initdb")

# No setting in the caller's environment may point these programs at another server.
unset "${!PG@}"
cluster=$(mktemp -d)
export PGHOST=$cluster PGUSER=pgcurve PGDATABASE=postgres LC_ALL=C

# PostgreSQL refuses to run as root.
as_owner() {
    if ((EUID == 0)); then
        (cd "$cluster" && setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

clean_up() {
    as_owner "$bin/pg_ctl" stop --pgdata "$cluster/data" --mode immediate >/dev/null 2>&1 || true
    rm -rf "$cluster"
}
trap clean_up EXIT
if ((EUID == 0)); then
    chown nobody "$cluster"
fi

as_owner "$bin/initdb" --pgdata "$cluster/data" --username pgcurve --auth trust --no-sync >/dev/null
as_owner "$bin/pg_ctl" start --pgdata "$cluster/data" --wait --log "$cluster/log" \
    --options "-c listen_addresses= -c unix_socket_directories=$cluster -c shared_buffers=1GB -c max_wal_size=8GB" >/dev/null
"$bin/pgbench" --initialize --quiet --scale "$scale" 2>/dev/null

mkdir -p "$out"
cd "$out"
"$pgcurve" machine import --out machine.ron

bench() {
    "$bin/pgbench" --no-vacuum --builtin "$1" --protocol prepared --time "$duration" --client "$2" --jobs "$2"
}

rm -f few.log many.log
for workload in "${workloads[@]}"; do
    bench "$workload" 2 >/dev/null
    for ((round = 1; round <= rounds; round++)); do
        echo "$workload: round $round of $rounds" >&2
        for clients in 1 2; do bench "$workload" "$clients" >>few.log; done
        for clients in 4 8 16 32 64; do bench "$workload" "$clients" >>many.log; done
    done
done

"$pgcurve" calibrate --machine machine.ron --set shared_buffers=1GB --clients 1 \
    --measured few.log --held-out many.log --out calibrated.ron
"$pgcurve" run calibrated.ron --runs "$rounds" --out . | tee summary.txt
if ! grep -q "Error over $((5 * ${#workloads[@]})) predicted points" summary.txt; then
    echo "error: not every run of pgbench was read" >&2
    exit 1
fi
