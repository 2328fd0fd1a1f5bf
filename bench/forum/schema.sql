-- A forum, as an ORM would lay it out: wide rows, a trigger, an upsert and a queue of jobs.
CREATE TABLE members (id bigserial PRIMARY KEY, name text NOT NULL, about text NOT NULL, posts int NOT NULL DEFAULT 0);
CREATE TABLE threads (
    id bigserial PRIMARY KEY,
    member_id bigint NOT NULL REFERENCES members,
    title text NOT NULL,
    posts int NOT NULL DEFAULT 0
);
CREATE TABLE posts (
    id bigserial PRIMARY KEY,
    thread_id bigint NOT NULL REFERENCES threads,
    member_id bigint NOT NULL REFERENCES members,
    body text NOT NULL
);
CREATE INDEX ON posts (thread_id, id);
CREATE TABLE sessions (member_id bigint PRIMARY KEY, pages int NOT NULL);
CREATE TABLE jobs (id bigserial PRIMARY KEY, post_id bigint NOT NULL);

INSERT INTO members (name, about) SELECT md5(n::text), repeat(md5(n::text), 6) FROM generate_series(1, 50000) n;
INSERT INTO threads (member_id, title) SELECT n, md5(n::text) FROM generate_series(1, 20000) n;
INSERT INTO posts (thread_id, member_id, body)
SELECT 1 + n % 20000, 1 + n % 49999, repeat(md5(n::text), 10) FROM generate_series(1, 200000) n;
INSERT INTO sessions SELECT n, 0 FROM generate_series(1, 25000) n;
INSERT INTO jobs (post_id) SELECT n FROM generate_series(1, 50000) n;

CREATE FUNCTION count_post() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE threads SET posts = posts + 1 WHERE id = NEW.thread_id;
    UPDATE members SET posts = posts + 1 WHERE id = NEW.member_id;
    INSERT INTO jobs (post_id) VALUES (NEW.id);
    RETURN NULL;
END $$;
CREATE TRIGGER count_post AFTER INSERT ON posts FOR EACH ROW EXECUTE FUNCTION count_post();
