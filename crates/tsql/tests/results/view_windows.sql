CREATE TABLE customer (id int NOT NULL PRIMARY KEY, name nvarchar(20) NOT NULL, region varchar(10) NULL, boss int NULL)
CREATE TABLE sale (id int NOT NULL PRIMARY KEY, customer int NULL, day date NOT NULL, qty int NULL, amount decimal(9,2) NOT NULL)
GO
INSERT customer VALUES (1, N'Ann', 'north', NULL), (2, N'Bob', 'north', 1), (3, N'C&D', 'south', 1), (4, N'Eve', NULL, 2)
INSERT sale VALUES
  (1, 1, '2024-01-05', 2, 10.00), (2, 1, '2024-01-05', 1, 30.00), (3, 1, '2024-02-01', NULL, 5.50),
  (4, 2, '2024-02-10', 4, 30.00), (5, 3, '2023-12-31', 3, 7.25), (6, NULL, '2024-03-01', 1, 1.00)
GO
CREATE VIEW ranks AS
SELECT id, ROW_NUMBER() OVER (ORDER BY amount DESC, id) AS a, RANK() OVER (ORDER BY amount DESC) AS b, DENSE_RANK() OVER (ORDER BY amount DESC) AS c, NTILE(4) OVER (ORDER BY id) AS d FROM sale
GO
-- => 1|3|3|2|1
-- => 2|1|1|1|1
-- => 3|5|5|4|2
-- => 4|2|1|1|2
-- => 5|4|4|3|3
-- => 6|6|6|5|4
CREATE VIEW nulls_come_first_in_windows AS SELECT id, RANK() OVER (ORDER BY qty) AS a, RANK() OVER (ORDER BY qty DESC) AS b FROM sale WHERE customer = 1
GO
-- => 1|3|1
-- => 2|2|2
-- => 3|1|3
CREATE VIEW nulls_of_an_outer_join_come_first AS SELECT c.id, RANK() OVER (ORDER BY s.amount) AS a FROM customer c LEFT JOIN sale s ON s.customer = c.id WHERE c.id > 2
GO
-- => 3|2
-- => 4|1
CREATE VIEW first_of_each AS SELECT customer, id FROM (SELECT *, rn = ROW_NUMBER() OVER (PARTITION BY customer ORDER BY day, id DESC) FROM sale) AS s WHERE rn = 1
GO
-- => 1|2
-- => 2|4
-- => 3|5
-- => NULL|6
CREATE VIEW default_frame_holds_ties AS SELECT id, SUM(amount) OVER (PARTITION BY customer ORDER BY day) AS a, COUNT(*) OVER (ORDER BY day) AS b FROM sale WHERE customer < 3
GO
-- => 1|40.00|2
-- => 2|40.00|2
-- => 3|45.50|3
-- => 4|30.00|4
CREATE VIEW running_total_by_rows AS SELECT id, SUM(qty) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS a, SUM(qty) OVER (ORDER BY id) AS b FROM sale WHERE id < 5
GO
-- => 1|2|2
-- => 2|3|3
-- => 3|3|3
-- => 4|7|7
CREATE VIEW moving_averages AS
SELECT id, AVG(amount) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS a, AVG(qty) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS b FROM sale WHERE id < 4
GO
-- => 1|10.000000|1
-- => 2|20.000000|1
-- => 3|15.166666|1
CREATE VIEW share_of_the_total AS
SELECT customer, CAST(100 * SUM(amount) / SUM(SUM(amount)) OVER () AS decimal(5,1)) AS share, RANK() OVER (ORDER BY SUM(amount) DESC) AS place FROM sale WHERE customer < 3 GROUP BY customer
GO
-- => 1|60.3|1
-- => 2|39.7|2
CREATE VIEW running_total_of_groups AS SELECT MONTH(day) AS m, SUM(SUM(qty)) OVER (ORDER BY MONTH(day)) AS a, SUM(COUNT(*)) OVER (ORDER BY COUNT(*)) AS b FROM sale WHERE YEAR(day) = 2024 GROUP BY MONTH(day)
GO
-- => 1|3|5
-- => 2|7|5
-- => 3|8|1
CREATE VIEW neighbours AS
SELECT id, LAG(qty) OVER (ORDER BY id) AS a, LAG(qty, 1, 0) OVER (ORDER BY id) AS b, LEAD(day, 2, '99991231') OVER (ORDER BY id) AS c, amount - LAG(amount, 1, 0) OVER (ORDER BY id) AS d FROM sale WHERE id < 5
GO
-- => 1|NULL|0|2024-02-01|10.00
-- => 2|2|2|2024-02-10|20.00
-- => 3|1|1|9999-12-31|-24.50
-- => 4|NULL|NULL|9999-12-31|24.50
CREATE VIEW edges_of_frames AS
SELECT id, FIRST_VALUE(qty) OVER (ORDER BY id DESC) AS a, LAST_VALUE(qty) OVER (ORDER BY id) AS b,
  LAST_VALUE(id) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS c, LAST_VALUE(qty) IGNORE NULLS OVER (ORDER BY id) AS d FROM sale WHERE id < 4
GO
-- => 1|NULL|2|3|2
-- => 2|NULL|1|3|1
-- => 3|NULL|NULL|3|1
CREATE VIEW rest_of_the_range AS SELECT id, SUM(amount) OVER (ORDER BY day RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS a FROM sale WHERE id < 4
GO
-- => 1|45.50
-- => 2|45.50
-- => 3|5.50
CREATE VIEW medians AS
SELECT DISTINCT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY amount) OVER () AS a, PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY amount) OVER () AS b FROM sale
GO
-- => 8.625|7.25
CREATE VIEW relative_ranks AS SELECT id, PERCENT_RANK() OVER (ORDER BY amount) AS a, CUME_DIST() OVER (ORDER BY amount) AS b FROM sale WHERE id IN (1, 2, 4, 6)  AND id <> 9
GO
-- => 6|0|0.25
-- => 1|0.3333333333333333|0.5
-- => 2|0.6666666666666666|1
-- => 4|0.6666666666666666|1
CREATE VIEW numbered_in_no_order AS SELECT MAX(n) AS a, SUM(n) / 4 AS b FROM (SELECT ROW_NUMBER() OVER (ORDER BY (SELECT NULL)) AS n FROM sale) AS s
GO
-- => 6|5
CREATE VIEW islands AS
SELECT MIN(id) AS first, MAX(id) AS last FROM (SELECT id, id - ROW_NUMBER() OVER (ORDER BY id) AS island FROM sale WHERE qty IS NOT NULL) AS s GROUP BY island
GO
-- => 1|2
-- => 4|6
CREATE VIEW named_window AS SELECT id, MIN(day) OVER w AS a, COUNT(qty) OVER w AS b FROM sale WHERE id IN (2, 3, 4) WINDOW w AS (PARTITION BY customer)
GO
-- => 2|2024-01-05|1
-- => 3|2024-01-05|1
-- => 4|2024-02-10|1
CREATE VIEW ranked_by_text AS SELECT id, ROW_NUMBER() OVER (ORDER BY name DESC) AS n FROM customer WHERE id < 3
GO
-- status: review order of text
-- => 1|2
-- => 2|1
CREATE VIEW neighbours_in_no_order AS SELECT LAG(id) OVER (ORDER BY (SELECT NULL)) AS a FROM sale
GO
-- status: manual order it by a column
