CREATE TABLE accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84)) WITH (fillfactor = 80);
INSERT INTO accounts SELECT aid, 1, 0, '' FROM generate_series(1, 200000) aid;
CREATE TABLE history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22));
CREATE TABLE wide_history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(1500));
CREATE TABLE branches AS SELECT bid, 0 AS bbalance FROM generate_series(1, 100) bid;
-- Every leaf is full, so that nearly every insert splits one.
CREATE TABLE packed AS SELECT 2 * id AS id FROM generate_series(1, 400000) id;
CREATE INDEX ON packed (id) WITH (fillfactor = 100);
