-- A server that has run for a while has room on every page, so that updates stay there.
UPDATE pgbench_accounts SET abalance = 0 WHERE aid % 61 = 0;
VACUUM ANALYZE;
