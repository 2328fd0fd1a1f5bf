\set aid random(1, 1000 * :scale)
SELECT * FROM accounts JOIN branches USING (bid) WHERE aid_copy = :aid;
