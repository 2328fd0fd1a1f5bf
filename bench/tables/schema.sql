-- Ten tables of the kind that sysbench makes.
SELECT format('CREATE TABLE sbtest%s (id int PRIMARY KEY, k int NOT NULL, c char(120) NOT NULL, pad char(60) NOT NULL)', n),
    format('INSERT INTO sbtest%s SELECT id, id * 7 %% 32000, repeat(md5(id::text), 3), md5(id::text) FROM generate_series(1, 32100) id', n),
    format('CREATE INDEX ON sbtest%s (k)', n)
FROM generate_series(1, 10) n \gexec
