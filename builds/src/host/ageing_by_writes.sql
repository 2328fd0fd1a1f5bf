-- Updates soon spread the rows of the small tables over many pages.
ALTER TABLE pgbench_branches SET (fillfactor = 10);
ALTER TABLE pgbench_tellers SET (fillfactor = 10);
VACUUM FULL ANALYZE pgbench_branches;
VACUUM FULL ANALYZE pgbench_tellers;
ALTER TABLE pgbench_branches SET (fillfactor = 100);
ALTER TABLE pgbench_tellers SET (fillfactor = 100);

-- They also leave a dead row on each page of the accounts, with an xid of its own that the next
-- visitor must look up. The handler gives each update that xid.
DO $$
DECLARE
    account bigint;
    accounts bigint := 100000 * (SELECT count(*) FROM pgbench_branches);
BEGIN
    FOR account IN SELECT aid FROM generate_series(1, accounts, 61) aid ORDER BY hashint8(aid), aid LOOP
        BEGIN
            UPDATE pgbench_accounts SET abalance = 0 WHERE aid = account;
        EXCEPTION WHEN unique_violation THEN RAISE;
        END;
    END LOOP;
END $$;
