DO $$ BEGIN
    FOR n IN 1 .. 8 LOOP
        EXECUTE format($sql$
            CREATE TABLE sbtest%1$s (id int PRIMARY KEY, k int NOT NULL, c char(120) NOT NULL, pad char(60) NOT NULL) WITH (fillfactor = 95);
            INSERT INTO sbtest%1$s SELECT id, id * 7 %% 125000, md5(id::text), '' FROM generate_series(1, 125000) id;
            CREATE INDEX ON sbtest%1$s (k);
        $sql$, n);
    END LOOP;
END $$;
VACUUM ANALYZE;

-- Each page gets one dead row, whose xid the next visitor must look up. In the published tables of
-- 2.2 million pages such xids are as many old on average, so others are used up in between.
CREATE TEMPORARY TABLE burnt ();
DO $$
DECLARE
    page record;
BEGIN
    FOR page IN SELECT n, min(id) AS id, row_number() OVER (ORDER BY hashint4(8 * min(id) + n)) AS rank, count(*) OVER () AS pages
        FROM sbtest1, generate_series(1, 8) n GROUP BY n, (sbtest1.ctid::text::point)[0] ORDER BY rank
    LOOP
        -- A handler gives its block an xid of its own.
        BEGIN
            EXECUTE format('UPDATE sbtest%s SET c = c WHERE id = %s', page.n, page.id);
        EXCEPTION WHEN unique_violation THEN RAISE;
        END;
        FOR other IN 1 .. 2200000 / greatest(page.rank, page.pages / 10) LOOP
            BEGIN
                INSERT INTO burnt DEFAULT VALUES;
            EXCEPTION WHEN unique_violation THEN RAISE;
            END;
        END LOOP;
    END LOOP;
END $$;
