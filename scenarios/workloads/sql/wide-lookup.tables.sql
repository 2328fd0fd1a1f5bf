SELECT format('CREATE TABLE wide (id int PRIMARY KEY, %s)',
    string_agg(format('c%s int DEFAULT 0', n), ', '))
FROM generate_series(1, 100) n \gexec
INSERT INTO wide (id) SELECT generate_series(1, 100000);
