CREATE TABLE log (part int, n int, filler char(32) DEFAULT '')
    PARTITION BY LIST (part);
SELECT format('CREATE TABLE log_%s PARTITION OF log FOR VALUES IN (%s)',
    n, n) FROM generate_series(1, 64) n \gexec
