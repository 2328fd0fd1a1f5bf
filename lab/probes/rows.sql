\set aid random(1, 200000)
INSERT INTO history (aid) VALUES (:aid), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11);
