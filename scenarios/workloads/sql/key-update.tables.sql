CREATE TABLE test (id int PRIMARY KEY, info text, changed timestamp);
INSERT INTO test SELECT id, md5(id::text), '2016-10-02'
FROM generate_series(1, 1000000 * :scale) id;
