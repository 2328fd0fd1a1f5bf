\set id random(1, 1000000)
SELECT * FROM facts
JOIN dim1 ON dim1.id = id1
JOIN dim2 ON dim2.id = id2
JOIN dim3 ON dim3.id = id3
JOIN dim4 ON dim4.id = id4
JOIN dim5 ON dim5.id = id5
JOIN dim6 ON dim6.id = id6
JOIN dim7 ON dim7.id = id7
JOIN dim8 ON dim8.id = id8
JOIN dim9 ON dim9.id = id9
JOIN dim10 ON dim10.id = id10
WHERE facts.id = :id;
