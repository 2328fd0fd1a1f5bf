CREATE TABLE log (n int, filler char(168));
