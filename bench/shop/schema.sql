-- A small shop: foreign keys, a partitioned table, a queue and a hot row.

CREATE TABLE customers (id bigserial PRIMARY KEY, email text UNIQUE NOT NULL, name text NOT NULL);
CREATE TABLE items (id int PRIMARY KEY, title text NOT NULL, cents int NOT NULL, stock int NOT NULL)
    WITH (fillfactor = 80);
CREATE TABLE purchases (
    id bigserial PRIMARY KEY,
    customer bigint NOT NULL REFERENCES customers,
    item int NOT NULL REFERENCES items,
    is_sent boolean NOT NULL DEFAULT false
);
CREATE INDEX ON purchases (customer);
CREATE TABLE visits (id bigserial, day int NOT NULL, customer bigint NOT NULL, page text NOT NULL)
    PARTITION BY RANGE (day);
CREATE INDEX ON visits (customer);
SELECT format('CREATE TABLE visits_%s PARTITION OF visits FOR VALUES FROM (%s) TO (%s)', day, day, day + 1)
FROM generate_series(1, 12) day \gexec
CREATE TABLE mails (id bigserial PRIMARY KEY, purchase bigint NOT NULL);
CREATE TABLE tills (name text PRIMARY KEY, receipts bigint NOT NULL);

INSERT INTO customers (email, name) SELECT n || '@example.org', md5(n::text) FROM generate_series(1, 100000) n;
INSERT INTO items SELECT n, md5(n::text), 100 + n % 900, 1000000 FROM generate_series(1, 10000) n;
INSERT INTO purchases (customer, item) SELECT 1 + n % 100000, 1 + n % 10000 FROM generate_series(1, 200000) n;
INSERT INTO visits (day, customer, page) SELECT 1 + n % 12, 1 + n % 99991, 'home' FROM generate_series(1, 240000) n;
INSERT INTO mails (purchase) SELECT n FROM generate_series(1, 50000) n;
INSERT INTO tills VALUES ('web', 0);
