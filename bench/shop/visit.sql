\set customer random(1, 100000)
INSERT INTO visits (day, customer, page) VALUES (12, :customer, 'item');
