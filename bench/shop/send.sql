BEGIN;
WITH mail AS (
    DELETE FROM mails WHERE id = (SELECT id FROM mails ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING purchase
) SELECT coalesce(max(purchase), 0) AS purchase FROM mail \gset
UPDATE purchases SET is_sent = true WHERE id = :purchase;
COMMIT;
