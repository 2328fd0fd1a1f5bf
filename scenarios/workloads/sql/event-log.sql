INSERT INTO events (body) SELECT '' FROM generate_series(1, 10);
