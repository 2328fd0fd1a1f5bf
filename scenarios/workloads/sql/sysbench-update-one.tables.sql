CREATE TABLE sbtest (id int PRIMARY KEY, k int NOT NULL, c char(120) NOT NULL, pad char(60) NOT NULL);
INSERT INTO sbtest SELECT id, id * 7 % 100000, md5(id::text), '' FROM generate_series(1, 100000) id;
CREATE INDEX ON sbtest (k);
