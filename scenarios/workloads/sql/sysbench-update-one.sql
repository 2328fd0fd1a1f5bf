\set text random(1, 1000000000)
UPDATE sbtest SET c = :text WHERE id = 1;
