CREATE TABLE customer (id int NOT NULL PRIMARY KEY, name nvarchar(20) NOT NULL, region varchar(10) NULL, boss int NULL)
CREATE TABLE sale (id int NOT NULL PRIMARY KEY, customer int NULL, day date NOT NULL, qty int NULL, amount decimal(9,2) NOT NULL)
GO
INSERT customer VALUES (1, N'Ann', 'north', NULL), (2, N'Bob', 'north', 1), (3, N'C&D', 'south', 1), (4, N'Eve', NULL, 2)
INSERT sale VALUES
  (1, 1, '2024-01-05', 2, 10.00), (2, 1, '2024-01-05', 1, 30.00), (3, 1, '2024-02-01', NULL, 5.50),
  (4, 2, '2024-02-10', 4, 30.00), (5, 3, '2023-12-31', 3, 7.25), (6, NULL, '2024-03-01', 1, 1.00)
GO
CREATE VIEW named_columns (who, total) AS
SELECT c.name, SUM(s.amount) FROM dbo.customer AS c INNER JOIN dbo.sale s ON s.customer = c.id GROUP BY c.name HAVING COUNT(*) > 1 OR SUM(qty) = 4
GO
-- => Ann|45.50
-- => Bob|30.00
CREATE VIEW a_view_of_a_view WITH SCHEMABINDING AS SELECT who, total / 2 AS half FROM dbo.named_columns WHERE who = 'ANN'
GO
-- => Ann|22.750000
CREATE VIEW hints_change_nothing AS
SELECT customer.id FROM customer WITH (NOLOCK, INDEX(0)) INNER HASH JOIN sale (NOLOCK) ON sale.customer = dbo.customer.id WHERE qty > 2
GO
-- => 2
-- => 3
CREATE VIEW aliases_in_all_forms AS SELECT 'a b' = id, name 'c', region [d], "boss" AS "e" FROM customer WHERE id = 2 WITH CHECK OPTION
GO
-- => 2|Bob|north|1
CREATE VIEW alias_hides_no_column AS SELECT id + 10 AS id, id * 2 AS qty, qty AS old FROM sale WHERE id = 1 AND qty = 2 GROUP BY id, qty
GO
-- => 11|2|2
CREATE VIEW stars AS SELECT c.*, s.qty FROM customer c LEFT JOIN sale s ON s.customer = c.id AND s.qty > 3 WHERE c.boss = 1
GO
-- => 2|Bob|north|1|4
-- => 3|C&D|south|1|NULL
CREATE VIEW full_join AS SELECT c.id, s.id AS sale FROM customer c FULL OUTER JOIN sale s ON s.customer = c.id WHERE c.id IS NULL OR s.id IS NULL
GO
-- => 4|NULL
-- => NULL|6
CREATE VIEW nested_joins AS
SELECT c.id, s.id AS sale, b.name FROM customer c LEFT JOIN sale s INNER JOIN customer b ON b.id = s.customer AND b.region = 'south' ON s.customer = c.id WHERE c.id > 1
GO
-- => 2|NULL|NULL
-- => 3|5|C&D
-- => 4|NULL|NULL
CREATE VIEW commas_bind_loosely AS
SELECT COUNT(*) AS n, COUNT(b.id) AS bosses, COUNT(s.id) AS sales FROM customer b, sale s RIGHT JOIN customer c ON c.id = s.customer WHERE b.id < 3
GO
-- => 12|12|10
CREATE VIEW nulls_sort_first AS SELECT TOP 2 id FROM sale ORDER BY qty, id
GO
-- => 3
-- => 2
CREATE VIEW nulls_sort_last_descending AS SELECT TOP (1) id FROM sale ORDER BY qty DESC
GO
-- => 4
CREATE VIEW top_with_ties AS SELECT TOP 1 WITH TIES id FROM sale ORDER BY amount DESC
GO
-- => 2
-- => 4
CREATE VIEW top_percent_rounds_up AS SELECT TOP 20 PERCENT id FROM sale ORDER BY id DESC
GO
-- => 6
-- => 5
CREATE VIEW top_hundred_percent AS SELECT TOP 100 PERCENT name FROM customer WHERE id < 3 ORDER BY name
GO
-- => Ann
-- => Bob
CREATE VIEW top_of_groups AS SELECT TOP 2 customer, SUM(amount) AS total FROM sale GROUP BY customer ORDER BY total DESC
GO
-- => 1|45.50
-- => 2|30.00
CREATE VIEW top_of_distinct AS SELECT DISTINCT TOP 2 amount FROM sale ORDER BY 1 DESC
GO
-- => 30.00
-- => 10.00
CREATE VIEW latest_by_ties AS SELECT TOP 1 WITH TIES customer, id FROM sale ORDER BY ROW_NUMBER() OVER (PARTITION BY customer ORDER BY day DESC, id)
GO
-- => 1|3
-- => 2|4
-- => 3|5
-- => NULL|6
CREATE VIEW top_of_a_subquery AS SELECT TOP (SELECT COUNT(*) FROM customer WHERE boss = 1) id FROM sale ORDER BY day, id
GO
-- => 5
-- => 1
CREATE VIEW pages AS SELECT id FROM sale ORDER BY amount, id OFFSET 2 ROWS FETCH NEXT 2 ROWS ONLY
GO
-- => 5
-- => 1
CREATE VIEW tops_in_a_union AS
SELECT * FROM (SELECT TOP 1 id, 'least' AS kind FROM sale ORDER BY amount) AS a UNION ALL SELECT * FROM (SELECT TOP 1 id, 'most' AS kind FROM sale ORDER BY amount DESC, id) AS b
GO
-- => 6|least
-- => 2|most
CREATE VIEW union_takes_the_highest_type AS
SELECT id, amount, NULL AS day FROM sale WHERE id = 3 UNION ALL SELECT '07', 0.125, day FROM sale WHERE id = 3 UNION ALL SELECT NULL, 2, '20200101'
GO
-- => 3|5.500|NULL
-- => 7|0.125|2024-02-01
-- => NULL|2.000|2020-01-01
CREATE VIEW intersect_binds_tighter AS SELECT 9 AS n UNION SELECT boss FROM customer INTERSECT SELECT customer FROM sale EXCEPT SELECT 2
GO
-- => 9
-- => 1
-- => NULL
CREATE VIEW values_as_a_table AS
SELECT c.id, v.label FROM customer c JOIN (VALUES ('NORTH', 'n'), ('south', 'far south')) AS v (region, label) ON v.region = c.region
GO
-- => 1|n
-- => 2|n
-- => 3|far south
CREATE VIEW group_by_an_expression AS
SELECT CONVERT(char(7), day, 120) AS month, YEAR(day) + 1 AS next, COUNT(*) AS n FROM sale GROUP BY CONVERT(char(7), day, 120), YEAR(day)
GO
-- => 2023-12|2024|1
-- => 2024-01|2025|2
-- => 2024-02|2025|2
-- => 2024-03|2025|1
CREATE VIEW group_by_a_case AS
SELECT CASE WHEN amount >= 10 THEN 'big' ELSE 'small' END AS size, SUM(CASE WHEN qty > 1 THEN 1 ELSE 0 END) AS n FROM sale GROUP BY CASE WHEN amount >= 10 THEN 'big' ELSE 'small' END
GO
-- => big|2
-- => small|1
CREATE VIEW rollups AS
SELECT region, boss, COUNT(*) AS n, GROUPING(region) AS g, GROUPING_ID(region, boss) AS level FROM customer WHERE id > 1 GROUP BY ROLLUP (region, boss)
GO
-- => north|1|1|0|0
-- => south|1|1|0|0
-- => NULL|2|1|0|0
-- => north|NULL|1|0|1
-- => south|NULL|1|0|1
-- => NULL|NULL|1|0|1
-- => NULL|NULL|3|1|3
CREATE VIEW with_cube AS
SELECT CASE WHEN GROUPING(region) = 1 THEN 'all' ELSE region END AS region, COUNT(*) AS n FROM customer WHERE id < 4 GROUP BY region WITH CUBE
GO
-- => north|2
-- => south|1
-- => all|3
CREATE VIEW grouping_sets AS SELECT YEAR(day) AS y, customer, SUM(qty) AS n FROM sale WHERE customer > 1 GROUP BY GROUPING SETS ((YEAR(day)), (customer), ())
GO
-- => 2023|NULL|3
-- => 2024|NULL|4
-- => NULL|2|4
-- => NULL|3|3
-- => NULL|NULL|7
CREATE VIEW not_in_meets_null AS SELECT id FROM customer WHERE id NOT IN (SELECT customer FROM sale)
GO
-- => (none)
CREATE VIEW not_exists AS SELECT id FROM customer c WHERE NOT EXISTS (SELECT 1 FROM sale WHERE customer = c.id)
GO
-- => 4
CREATE VIEW distinct_from AS SELECT id FROM customer WHERE boss IS DISTINCT FROM 1 AND NOT (id !< 4 AND region IS NOT NULL)
GO
-- => 1
-- => 4
CREATE VIEW all_and_any AS
SELECT id, IIF(amount >= ALL (SELECT amount FROM sale), 1, 0) AS a, IIF(id > ALL (SELECT qty FROM sale), 1, 0) AS b, IIF(id < ANY (SELECT boss FROM customer), 1, 0) AS c,
  IIF(qty > ALL (SELECT id FROM sale WHERE id > 9), 1, 0) AS d FROM sale WHERE id IN (1, 3, 4, 6)
GO
-- => 1|0|0|1|1
-- => 3|0|0|0|1
-- => 4|1|0|0|1
-- => 6|0|0|0|1
CREATE VIEW common_tables AS
WITH totals (who, total) AS (SELECT customer, SUM(amount) FROM sale GROUP BY customer), customer AS (SELECT MAX(total) AS most FROM totals)
SELECT who FROM totals, customer WHERE total = most
GO
-- => 1
CREATE VIEW chain_of_command AS
WITH chain AS (
  SELECT id, 0 AS depth, CAST(name AS nvarchar(100)) AS path FROM customer WHERE boss IS NULL
  UNION ALL
  SELECT c.id, depth + 1, CAST(path + N'/' + c.name AS nvarchar(100)) FROM customer c JOIN chain ON chain.id = c.boss
)
SELECT id, depth, path FROM chain
GO
-- => 1|0|Ann
-- => 2|1|Ann/Bob
-- => 3|1|Ann/C&D
-- => 4|2|Ann/Bob/Eve
CREATE VIEW reads_a_recursive_view AS SELECT MAX(depth) AS depth FROM chain_of_command
GO
-- => 2
CREATE VIEW calendar AS
WITH days (day) AS (SELECT CAST('20240104' AS date) UNION ALL SELECT DATEADD(day, 1, day) FROM days WHERE day < '20240106')
SELECT days.day, COUNT(sale.id) AS n FROM days LEFT JOIN sale ON sale.day = days.day GROUP BY days.day
GO
-- => 2024-01-04|0
-- => 2024-01-05|2
-- => 2024-01-06|0
CREATE VIEW two_anchors AS
WITH up AS (SELECT id, boss FROM customer WHERE id = 4 UNION ALL SELECT id, boss FROM customer WHERE id = 3 UNION ALL SELECT c.id, c.boss FROM up JOIN customer c ON c.id = up.boss)
SELECT id, COUNT(*) AS n FROM up GROUP BY id
GO
-- => 1|2
-- => 2|1
-- => 3|1
-- => 4|1
CREATE VIEW series AS SELECT value FROM GENERATE_SERIES(20, 1, -7)
GO
-- => 20
-- => 13
-- => 6
CREATE VIEW pivot_by_year AS
SELECT customer, [2023], ISNULL([2024], 0) AS [2024] FROM (SELECT customer, YEAR(day) AS y, amount FROM sale) AS s PIVOT (SUM(amount) FOR y IN ([2023], [2024])) AS p
GO
-- => 1|NULL|45.50
-- => 2|NULL|30.00
-- => 3|7.25|0.00
-- => NULL|NULL|1.00
CREATE VIEW pivot_counts AS SELECT * FROM (SELECT region, id FROM customer) AS c PIVOT (COUNT(id) FOR region IN (NORTH, south, west)) AS p
GO
-- => 2|1|0
CREATE VIEW pivot_of_text AS SELECT boss, [2] AS second, [3] AS third FROM (SELECT boss, id, name FROM customer WHERE boss = 1) AS c PIVOT (MAX(name) FOR id IN ([2], [3])) AS p
GO
-- status: review order of text
-- => 1|Bob|C&D
CREATE VIEW unpivot_drops_nulls AS SELECT id, measure, n FROM (SELECT id, customer, qty FROM sale WHERE id IN (3, 4)) AS s UNPIVOT (n FOR measure IN (customer, qty)) AS u
GO
-- => 3|customer|1
-- => 4|customer|2
-- => 4|qty|4
CREATE VIEW reads_another_database AS SELECT id FROM archive.dbo.sale
GO
-- status: manual another database
CREATE VIEW reads_a_manual_view AS SELECT id FROM reads_another_database
GO
-- status: manual which is manual
CREATE VIEW reads_the_catalog AS SELECT name FROM sys.tables
GO
-- status: manual SVV_
