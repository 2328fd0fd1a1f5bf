\set id random(1, 1000000 * :scale)
SELECT * FROM test WHERE id = :id;
