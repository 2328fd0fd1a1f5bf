CREATE TABLE sbtest1 (id int PRIMARY KEY, k int NOT NULL,
    c char(120) NOT NULL, pad char(60) NOT NULL);
CREATE INDEX ON sbtest1 (k);
INSERT INTO sbtest1 SELECT id, id / 7, md5(id::text), ''
FROM generate_series(1, 100000 * :scale) id;
SELECT format('CREATE TABLE sbtest%s (LIKE sbtest1 INCLUDING ALL)', n),
    format('INSERT INTO sbtest%s TABLE sbtest1', n)
FROM generate_series(2, 8) n \gexec
