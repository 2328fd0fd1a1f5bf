\set aid random(1, 200000)
BEGIN;
SELECT FROM accounts WHERE aid = :aid FOR SHARE;
SAVEPOINT second_locker;
SELECT FROM accounts WHERE aid = :aid FOR UPDATE;
SELECT FROM branches WHERE bid = 0;
INSERT INTO packed VALUES (4 * :aid + 1);
END;
