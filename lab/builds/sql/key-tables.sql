CREATE TABLE test (id int PRIMARY KEY, info text, changed timestamp) WITH (fillfactor = 95);
INSERT INTO test SELECT id, md5(id::text), '2016-10-02' FROM generate_series(1, 2000000) id;
