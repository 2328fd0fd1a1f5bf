\set part random(1, 64)
INSERT INTO log SELECT :part, n FROM generate_series(1, 20) n;
