\set kind random(1, 100)
\set customer random(1, 10000 * :scale)
\set shop random(1, 4)
\if :kind < 100
BEGIN;
INSERT INTO orders (customer, shop) VALUES (:customer, :shop);
\sleep 1 ms
END;
\else
UPDATE shops SET total = total + 1 WHERE id = :shop;
\endif
