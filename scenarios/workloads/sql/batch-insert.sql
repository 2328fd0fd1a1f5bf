INSERT INTO log SELECT n, '' FROM generate_series(1, 400) n;
