\set id random(1, 1000000 * :scale)
UPDATE test SET changed = now() WHERE id = :id;
