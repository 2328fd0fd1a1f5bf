#!/usr/bin/env bash
# Measures the installed PostgreSQL with pgbench, calibrates on 1 and 2 clients, and predicts 4 to 64.
#
# usage: with_cluster.sh real.sh PGCURVE FOLDER
# DURATION (seconds a run), ROUNDS and WORKLOADS change what is measured.
set -euo pipefail

# It replaces pgbench's tables, which it must do to no other server.
if [[ ${PGUSER:-} != pgcurve || ${PGDATA:-} != "${PGHOST:-}/data" ]]; then
    echo "error: run this through with_cluster.sh, as 'make real' does" >&2
    exit 2
fi

pgcurve=$(realpath "$1")
out=$2
# Shorter runs would measure the page faults of new backends.
duration=${DURATION:-10}
rounds=${ROUNDS:-3}
read -ra workloads <<<"${WORKLOADS:-select-only tpcb-like}"
scale=20

pgbench --initialize --quiet --scale "$scale" 2>/dev/null

mkdir -p "$out"
cd "$out"
"$pgcurve" machine import --out machine.ron

bench() {
    pgbench --no-vacuum --builtin "$1" --protocol prepared --time "$duration" --client "$2" --jobs "$2"
}

rm -f few.log many.log
for workload in "${workloads[@]}"; do
    bench "$workload" 8 >/dev/null
    for ((round = 1; round <= rounds; round++)); do
        echo "$workload: round $round of $rounds" >&2
        for clients in 1 2; do bench "$workload" "$clients" >>few.log; done
        for clients in 4 8 16 32 64; do bench "$workload" "$clients" >>many.log; done
    done
done

"$pgcurve" calibrate --machine machine.ron --set shared_buffers=2GB --clients 1 \
    --measured few.log --held-out many.log --out calibrated.ron
"$pgcurve" run calibrated.ron --runs "$rounds" --out . | tee summary.txt
if ! grep -q "Error over $((5 * ${#workloads[@]})) predicted points" summary.txt; then
    echo "error: not every run of pgbench was read" >&2
    exit 1
fi
