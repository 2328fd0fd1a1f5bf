CREATE TABLE accounts (aid int PRIMARY KEY, bid int, abalance int,
    filler char(84));
INSERT INTO accounts SELECT aid, 1, 0, ''
FROM generate_series(1, 100000 * :scale) aid;
