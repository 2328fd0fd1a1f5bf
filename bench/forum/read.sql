\set member random(1, 50000)
\set thread random(1, 20000)
BEGIN;
SELECT "threads".* FROM "threads" WHERE "threads"."id" = :thread LIMIT 1;
SELECT "posts".*, "members"."name" FROM "posts" INNER JOIN "members" ON "members"."id" = "posts"."member_id"
WHERE "posts"."thread_id" = :thread ORDER BY "posts"."id" LIMIT 10;
INSERT INTO "sessions" ("member_id", "pages") VALUES (:member, 1)
ON CONFLICT ("member_id") DO UPDATE SET "pages" = "sessions"."pages" + 1;
COMMIT;
