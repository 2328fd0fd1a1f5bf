INSERT INTO history SELECT generate_series(1, 50);
SELECT FROM pg_get_wal_stats(pg_current_wal_flush_lsn() - 2000, pg_current_wal_flush_lsn());
