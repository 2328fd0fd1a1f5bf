CREATE TABLE orders (id int PRIMARY KEY, total int, filler char(84))
    WITH (fillfactor = 70);
INSERT INTO orders
SELECT id, 0, '' FROM generate_series(1, 10000 * :scale) id;
CREATE FUNCTION batch(first int, total_rows int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  FOR n IN 0..69 LOOP
    BEGIN
      UPDATE orders SET total = total + 1
      WHERE id = 1 + first % (total_rows / 70) + total_rows / 70 * n;
    EXCEPTION WHEN division_by_zero THEN NULL;
    END;
  END LOOP;
END $$;
