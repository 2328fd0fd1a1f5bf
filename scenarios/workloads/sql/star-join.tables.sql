CREATE TABLE dim1 (id int PRIMARY KEY, val text);
INSERT INTO dim1 SELECT id, md5(id::text) FROM generate_series(1, 1000) id;
SELECT format('CREATE TABLE dim%s (LIKE dim1 INCLUDING ALL)', n), format('INSERT INTO dim%s TABLE dim1', n)
FROM generate_series(2, 10) n \gexec

CREATE TABLE facts AS SELECT id,
    1 + id * 3 % 1000 AS id1,
    1 + id * 7 % 1000 AS id2,
    1 + id * 11 % 1000 AS id3,
    1 + id * 13 % 1000 AS id4,
    1 + id * 17 % 1000 AS id5,
    1 + id * 19 % 1000 AS id6,
    1 + id * 23 % 1000 AS id7,
    1 + id * 29 % 1000 AS id8,
    1 + id * 31 % 1000 AS id9,
    1 + id * 37 % 1000 AS id10
FROM generate_series(1, 1000000) id;
CREATE INDEX ON facts (id);
