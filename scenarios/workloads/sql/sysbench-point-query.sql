\set id random(1, 100000 * :scale)
\set table random(1, 8)
\if :table = 1
SELECT c FROM sbtest1 WHERE id = :id;
\elif :table = 2
SELECT c FROM sbtest2 WHERE id = :id;
\elif :table = 3
SELECT c FROM sbtest3 WHERE id = :id;
\elif :table = 4
SELECT c FROM sbtest4 WHERE id = :id;
\elif :table = 5
SELECT c FROM sbtest5 WHERE id = :id;
\elif :table = 6
SELECT c FROM sbtest6 WHERE id = :id;
\elif :table = 7
SELECT c FROM sbtest7 WHERE id = :id;
\else
SELECT c FROM sbtest8 WHERE id = :id;
\endif
