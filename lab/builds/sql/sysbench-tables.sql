DO $$ BEGIN
    FOR n IN 1 .. 8 LOOP
        EXECUTE format($sql$
            CREATE TABLE sbtest%1$s (id int PRIMARY KEY, k int NOT NULL, c char(120) NOT NULL, pad char(60) NOT NULL) WITH (fillfactor = 95);
            INSERT INTO sbtest%1$s SELECT id, id * 7 %% 125000, md5(id::text), '' FROM generate_series(1, 125000) id;
            CREATE INDEX ON sbtest%1$s (k);
        $sql$, n);
    END LOOP;
END $$;
