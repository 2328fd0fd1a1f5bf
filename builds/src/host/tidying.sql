-- After a file that has vacuumed and analysed a table itself, this would undo the history that it has left.
SELECT CASE count(*) WHEN 0 THEN 'VACUUM ANALYZE' ELSE 'SELECT' END AS tidying
FROM pg_class JOIN pg_statistic ON starelid = pg_class.oid WHERE pg_class.oid >= 16384 AND relallvisible > 0 \gset
:tidying;
