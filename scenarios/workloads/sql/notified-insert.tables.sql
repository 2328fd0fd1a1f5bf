CREATE TABLE messages (id bigserial PRIMARY KEY, body char(84));
INSERT INTO messages (body)
SELECT '' FROM generate_series(1, 100000 * :scale);
