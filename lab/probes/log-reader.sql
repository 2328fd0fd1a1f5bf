CREATE EXTENSION pg_walinspect;
CREATE TABLE history AS SELECT aid FROM generate_series(1, 1) aid;
