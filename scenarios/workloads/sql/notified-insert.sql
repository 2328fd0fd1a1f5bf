WITH added AS (INSERT INTO messages (body) VALUES ('') RETURNING id)
SELECT pg_notify('messages', id::text) FROM added;
