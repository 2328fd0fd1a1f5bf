-- The receipt's number is drawn first, so its row stays locked to the end.
\set customer random(1, 100000)
\set item random(1, 10000)
BEGIN;
UPDATE tills SET receipts = receipts + 1 WHERE name = 'web';
INSERT INTO purchases (customer, item) VALUES (:customer, :item) RETURNING id AS purchase \gset
UPDATE items SET stock = stock - 1 WHERE id = :item;
INSERT INTO mails (purchase) VALUES (:purchase);
COMMIT;
