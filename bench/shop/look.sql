\set customer random(1, 100000)
\set item random(1, 10000)
SELECT name, email FROM customers WHERE id = :customer;
SELECT title, cents FROM items WHERE id = :item;
