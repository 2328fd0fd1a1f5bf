CREATE TABLE branches (bid int PRIMARY KEY, bbalance int, filler char(88));
INSERT INTO branches SELECT bid, 0 FROM generate_series(1, :scale) bid;

SELECT 'CREATE TABLE accounts (aid int NOT NULL, bid int, abalance int, filler char(84), aid_copy int)'
    || CASE WHEN :partitions > 0 THEN ' PARTITION BY RANGE (aid)' ELSE '' END \gexec
SELECT format('CREATE TABLE accounts_%s PARTITION OF accounts FOR VALUES FROM (%s) TO (%s)',
    n, 1 + (n - 1) * 100000::bigint * :scale / :partitions, 1 + n * 100000::bigint * :scale / :partitions)
FROM generate_series(1, :partitions) n \gexec
INSERT INTO accounts SELECT aid, 1 + (aid - 1) / 100000, 0, '', aid FROM generate_series(1, 100000 * :scale) aid;
ALTER TABLE accounts ADD PRIMARY KEY (aid);
CREATE INDEX ON accounts (aid_copy);
