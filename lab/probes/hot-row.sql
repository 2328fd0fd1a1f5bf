UPDATE accounts SET abalance = abalance + 1 WHERE aid = 1;
