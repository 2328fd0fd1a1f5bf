\set aid random(1, 200000)
UPDATE accounts SET abalance = abalance + 1 WHERE aid = :aid;
