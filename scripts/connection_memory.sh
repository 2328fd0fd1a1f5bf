#!/usr/bin/env bash
# Measures `connection_kb`: the memory that a backend has to itself, apart from the page tables of
# shared_buffers, which the model works out. The tables are tiny, so that those hardly count.
#
# usage: with_cluster.sh connection_memory.sh
set -euo pipefail

pgbench --initialize --scale 1 --quiet 2>/dev/null
pgbench --client 20 --protocol prepared --rate 200 --time 6 >/dev/null 2>&1 &
sleep 4
backends="SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench'"
for pid in $(psql --no-psqlrc --no-align --tuples-only --command "$backends"); do
    cat "/proc/$pid/smaps_rollup" "/proc/$pid/status"
done | awk '/^(Pss_Anon|VmPTE):/ { kb += $2 } /^Pid:/ { count++ } END { printf "connection_kb: %.0f\n", kb / count }'
wait
