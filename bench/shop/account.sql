\set customer random(1, 100000)
SELECT p.id, i.title FROM purchases p JOIN items i ON i.id = p.item WHERE p.customer = :customer;
SELECT day, page FROM visits WHERE customer = :customer ORDER BY day DESC LIMIT 10;
