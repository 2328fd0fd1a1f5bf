\set member random(1, 50000)
\set thread random(1, 20000)
BEGIN;
SELECT "members".* FROM "members" WHERE "members"."id" = :member LIMIT 1;
INSERT INTO "posts" ("thread_id", "member_id", "body") VALUES (:thread, :member, repeat('word ', 200)) RETURNING "id";
COMMIT;
