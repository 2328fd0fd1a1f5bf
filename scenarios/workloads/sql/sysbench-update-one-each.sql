\set text random(1, 1000000000)
\set table random(1, 8)
\if :table = 1
UPDATE sbtest1 SET c = :text WHERE id = 1;
\elif :table = 2
UPDATE sbtest2 SET c = :text WHERE id = 1;
\elif :table = 3
UPDATE sbtest3 SET c = :text WHERE id = 1;
\elif :table = 4
UPDATE sbtest4 SET c = :text WHERE id = 1;
\elif :table = 5
UPDATE sbtest5 SET c = :text WHERE id = 1;
\elif :table = 6
UPDATE sbtest6 SET c = :text WHERE id = 1;
\elif :table = 7
UPDATE sbtest7 SET c = :text WHERE id = 1;
\else
UPDATE sbtest8 SET c = :text WHERE id = 1;
\endif
