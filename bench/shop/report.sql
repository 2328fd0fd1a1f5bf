SELECT i.cents / 100, count(*) FROM purchases p JOIN items i ON i.id = p.item WHERE p.id <= 200000 GROUP BY 1;
