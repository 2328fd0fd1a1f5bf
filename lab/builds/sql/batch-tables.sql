CREATE SEQUENCE ids CACHE 10000;
CREATE TABLE test (id bigint DEFAULT nextval('ids'), created timestamp DEFAULT now(), filler text DEFAULT repeat('x', 152));
CREATE INDEX ON test USING brin (id);
CREATE INDEX ON test USING brin (created);
