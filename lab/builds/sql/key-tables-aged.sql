CREATE TABLE test (id int PRIMARY KEY, info text, changed timestamp) WITH (fillfactor = 95);
INSERT INTO test SELECT id, md5(id::text), '2016-10-02' FROM generate_series(1, 2000000) id;
VACUUM ANALYZE;

-- Each page gets one dead row, whose xid the next visitor must look up. In the published table of
-- a million pages such xids are a million old on average, so others are used up in between.
CREATE TEMPORARY TABLE burnt ();
DO $$
DECLARE
    page record;
BEGIN
    FOR page IN SELECT min(id) AS id, row_number() OVER (ORDER BY hashint4(min(id))) AS rank, count(*) OVER () AS pages
        FROM test GROUP BY (ctid::text::point)[0] ORDER BY rank
    LOOP
        -- A handler gives its block an xid of its own.
        BEGIN
            UPDATE test SET changed = changed WHERE id = page.id;
        EXCEPTION WHEN unique_violation THEN RAISE;
        END;
        FOR other IN 1 .. 1000000 / greatest(page.rank, page.pages / 10) LOOP
            BEGIN
                INSERT INTO burnt DEFAULT VALUES;
            EXCEPTION WHEN unique_violation THEN RAISE;
            END;
        END LOOP;
    END LOOP;
END $$;
