\set id random(1, 125000)
\set text random(1, 1000000000)
\set n random(1, 8)
\if :n = 1
UPDATE sbtest1 SET c = :text WHERE id = :id;
\elif :n = 2
UPDATE sbtest2 SET c = :text WHERE id = :id;
\elif :n = 3
UPDATE sbtest3 SET c = :text WHERE id = :id;
\elif :n = 4
UPDATE sbtest4 SET c = :text WHERE id = :id;
\elif :n = 5
UPDATE sbtest5 SET c = :text WHERE id = :id;
\elif :n = 6
UPDATE sbtest6 SET c = :text WHERE id = :id;
\elif :n = 7
UPDATE sbtest7 SET c = :text WHERE id = :id;
\else
UPDATE sbtest8 SET c = :text WHERE id = :id;
\endif
