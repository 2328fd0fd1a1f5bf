\setrandom id 1 2000000
SELECT * FROM test WHERE id = :id;
