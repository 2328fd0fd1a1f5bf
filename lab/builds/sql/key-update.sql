\set id random(1, 2000000)
UPDATE test SET changed = now() WHERE id = :id;
