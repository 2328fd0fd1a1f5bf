\set kind random(1, 1000)
\set id random(1, 10000)
\if :kind <= 900
SELECT * FROM orders WHERE id IN (:id, 1 + (:id + 2500) % 10000,
    1 + (:id + 5000) % 10000, 1 + (:id + 7500) % 10000);
\elif :kind <= 998
UPDATE orders SET total = total + 1 WHERE id = :id;
\else
BEGIN;
SELECT batch(:id);
SELECT count(*) FROM generate_series(1, 20000);
END;
\endif
