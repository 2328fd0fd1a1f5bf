\set kind random(1, 1000)
\set rows 10000 * :scale
\set id random(1, :rows)
\set id2 1 + (:id + :rows / 4) % :rows
\set id3 1 + (:id + :rows / 2) % :rows
\set id4 1 + (:id + 3 * :rows / 4) % :rows
\if :kind <= 900
SELECT * FROM orders WHERE id IN (:id, :id2, :id3, :id4);
\elif :kind <= 998
UPDATE orders SET total = total + 1 WHERE id = :id;
\else
BEGIN;
SELECT batch(:id, :rows);
SELECT count(*) FROM generate_series(1, 20000);
END;
\endif
