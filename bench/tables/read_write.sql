-- Each client writes rows of its own, so that none ends in a deadlock.
\set t random(1, 10)
\set a random(1, 32000)
\set b random(1, 32000)
\set own 1000 * :client_id + random(1, 998)
BEGIN;
SELECT c FROM sbtest:t WHERE id = :a;
SELECT c FROM sbtest:t WHERE id = :b;
SELECT c FROM sbtest:t WHERE id = :own;
SELECT c FROM sbtest:t WHERE id BETWEEN :a AND :a + 99 ORDER BY c;
SELECT sum(k) FROM sbtest:t WHERE id BETWEEN :b AND :b + 99;
UPDATE sbtest:t SET k = k + 1 WHERE id = :own;
UPDATE sbtest:t SET c = md5(c) WHERE id = :own + 1;
DELETE FROM sbtest:t WHERE id = :own + 2;
INSERT INTO sbtest:t VALUES (:own + 2, :a, 'c', 'pad');
COMMIT;
