INSERT INTO test SELECT FROM generate_series(1, 400);
