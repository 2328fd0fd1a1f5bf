\set aid random(1, 200000)
INSERT INTO history (tid, bid, aid, delta, mtime) VALUES (:aid, :aid, :aid, :aid, CURRENT_TIMESTAMP);
