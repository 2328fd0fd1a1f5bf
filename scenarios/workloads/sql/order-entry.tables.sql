CREATE TABLE shops (id int PRIMARY KEY, total int);
INSERT INTO shops SELECT id, 0 FROM generate_series(1, 4) id;
CREATE TABLE customers (id int PRIMARY KEY, filler char(92));
INSERT INTO customers
SELECT id, '' FROM generate_series(1, 10000 * :scale) id;
CREATE TABLE orders (id bigserial PRIMARY KEY, customer int, shop int,
    filler char(80) DEFAULT '');
INSERT INTO orders (customer, shop) SELECT 1 + n / 10, 1 + n % 4
FROM generate_series(0, 100000 * :scale - 1) n;
ALTER TABLE orders ADD FOREIGN KEY (customer) REFERENCES customers,
    ADD FOREIGN KEY (shop) REFERENCES shops;
