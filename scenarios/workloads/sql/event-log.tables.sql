CREATE TABLE events (id bigserial PRIMARY KEY, body char(950));
INSERT INTO events (body)
SELECT '' FROM generate_series(1, 100000 * :scale);
