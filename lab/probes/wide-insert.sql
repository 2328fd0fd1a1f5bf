\set aid random(1, 200000)
INSERT INTO wide_history (tid, bid, aid, delta, mtime, filler) VALUES (:aid, :aid, :aid, :aid, CURRENT_TIMESTAMP, '');
