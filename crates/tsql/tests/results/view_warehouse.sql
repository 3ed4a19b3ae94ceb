CREATE TABLE dim_date (date_key int NOT NULL PRIMARY KEY, full_date date NOT NULL, is_holiday bit NOT NULL)
CREATE TABLE dim_drug (
  drug_key int NOT NULL PRIMARY KEY, code char(6) NOT NULL, name nvarchar(40) NOT NULL, class varchar(20) NULL, price money NULL,
  valid_from datetime NOT NULL, valid_to datetime NULL, guid uniqueidentifier NULL, notes ntext NULL
)
CREATE TABLE fact_rx (
  id bigint NOT NULL PRIMARY KEY, date_key int NOT NULL, drug_key int NULL, ward varchar(10) NULL, dose real NULL, qty smallint NOT NULL,
  cost decimal(18,4) NULL, given datetime NULL, logged datetime2(7) NULL, total AS qty * cost
)
CREATE TABLE box (width int NOT NULL, area AS width * height, height int NOT NULL)
CREATE TABLE budget (ward varchar(10) NULL, month char(7) NOT NULL, amount decimal(12,2) NOT NULL)
GO
INSERT dim_date VALUES (20240130, '2024-01-30', 0), (20240131, '2024-01-31', 1), (20240201, '2024-02-01', 0)
INSERT dim_drug VALUES
  (1, 'A01', N'Aspirin', 'nsaid.oral.otc', 1.25, '2020-01-01', '2024-01-31', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', N'old'),
  (2, 'A01', N'Aspirin 💊', 'NSAID', 1.40, '2024-01-31', NULL, NULL, NULL),
  (3, 'B2', N'Insulin', NULL, NULL, '2021-06-01', NULL, NULL, N'cold')
INSERT fact_rx (id, date_key, drug_key, ward, dose, qty, cost, given, logged) VALUES
  (1, 20240130, 1, 'ICU', 0.5, 2, 2.5, '2024-01-30 08:00:00.003', '2024-01-30 08:00:00.003'),
  (2, 20240131, 2, 'icu', 0.25, 3, 4.2, '2024-01-31 23:59:59.997', '2024-01-31 23:59:59.9966667'),
  (3, 20240201, 3, 'ER', NULL, 1, 30, '2024-02-01 01:30', '2024-02-01 01:30'),
  (4, 20240201, NULL, NULL, 1, 7, NULL, NULL, NULL)
INSERT box VALUES (2, 3)
INSERT budget VALUES ('ICU', '2024-01', 10), ('OR', '2024-01', 5), (NULL, '2024-02', 1)
GO
CREATE FUNCTION dbo.drug_name (@key int) RETURNS nvarchar(40) AS BEGIN RETURN (SELECT name FROM dim_drug WHERE drug_key = @key) END
GO
CREATE FUNCTION dbo.band (@n int) RETURNS varchar(4) AS
BEGIN
  DECLARE @band varchar(10) = 'Small'
  IF @n > 2 SET @band = 'Large'
  RETURN @band
END
GO
CREATE FUNCTION dbo.latest (@ward nvarchar(10), @n int) RETURNS TABLE AS
RETURN WITH own AS (SELECT id FROM fact_rx WHERE ward = @ward) SELECT TOP (@n) id FROM own ORDER BY id DESC
GO
CREATE VIEW monthly_cost AS
SELECT FORMAT(d.full_date, 'yyyy-MM') AS month, UPPER(f.ward) AS ward, SUM(f.total) AS cost, COUNT(DISTINCT f.drug_key) AS drugs
FROM fact_rx f JOIN dim_date d ON d.date_key = f.date_key GROUP BY FORMAT(d.full_date, 'yyyy-MM'), UPPER(f.ward)
GO
-- => 2024-01|ICU|17.6000|2
-- => 2024-02|ER|30.0000|1
-- => 2024-02|NULL|NULL|0
CREATE VIEW against_budget AS
SELECT COALESCE(c.ward, b.ward) AS ward, ISNULL(c.cost, 0) - ISNULL(b.amount, 0) AS excess
FROM monthly_cost c FULL JOIN budget b ON b.month = c.month AND ISNULL(b.ward, '') = ISNULL(c.ward, '')
GO
-- => ICU|7.6000
-- => ER|30.0000
-- => OR|-5.0000
-- => NULL|-1.0000
CREATE VIEW full_join_without_equality AS SELECT f.id FROM fact_rx f FULL JOIN budget b ON b.ward = f.ward OR b.amount > f.cost
GO
-- status: manual FULL JOIN
CREATE VIEW version_on_the_day AS
SELECT f.id, v.drug_key FROM fact_rx f JOIN dim_drug d ON d.drug_key = f.drug_key
JOIN dim_drug v ON v.code = d.code AND f.given >= v.valid_from AND f.given < ISNULL(v.valid_to, '9999-12-31')
GO
-- => 1|1
-- => 2|2
-- => 3|3
CREATE VIEW key_of_a_date AS SELECT f.id, d.is_holiday FROM fact_rx f LEFT JOIN dim_date d ON d.date_key = CONVERT(varchar(8), f.given, 112)
GO
-- => 1|f
-- => 2|t
-- => 3|f
-- => 4|NULL
CREATE VIEW fiscal_labels AS
SELECT 'FY' + RIGHT(YEAR(DATEADD(month, 11, full_date)), 2) + '-Q' + DATENAME(quarter, DATEADD(month, 11, full_date)) AS a,
  CAST(CAST(YEAR(full_date) AS varchar) + '-' + CAST(MONTH(full_date) AS varchar) + '-01' AS date) AS b, CAST(date_key / 100 AS char(6)) AS c
FROM dim_date WHERE is_holiday = 'false'
GO
-- => FY24-Q4|2024-01-01|202401
-- => FY25-Q1|2024-02-01|202402
CREATE VIEW durations AS
SELECT CONVERT(varchar(8), DATEADD(second, DATEDIFF(second, valid_from, given) % 86400, 0), 108) AS a, CAST(DATEDIFF(minute, valid_from, given) / 60.0 AS decimal(10,1)) AS b,
  CONVERT(varchar(15), CAST(given AS time), 100) AS c
FROM fact_rx f JOIN dim_drug d ON d.drug_key = f.drug_key WHERE id = 3
GO
-- => 01:30:00|23401.5|1:30AM
CREATE VIEW datetime_widens_to_thirds AS SELECT id, CAST(given AS datetime2) AS a, CAST(given AS datetime2(4)) AS b, IIF(given = logged, 1, 0) AS c FROM fact_rx WHERE id < 4
GO
-- => 1|2024-01-30 08:00:00.003333|2024-01-30 08:00:00.0033|0
-- => 2|2024-01-31 23:59:59.996666|2024-01-31 23:59:59.9967|1
-- => 3|2024-02-01 01:30:00|2024-02-01 01:30:00|1
CREATE VIEW surrogate_pairs_count_twice AS
SELECT LEN(name) AS a, DATALENGTH(name) AS b, LEN(name COLLATE Latin1_General_100_CI_AS_SC) AS c, RIGHT(name, LEN(name) - 1) AS d FROM dim_drug WHERE drug_key = 2
GO
-- => 10|20|9|spirin 💊
CREATE VIEW dotted_names AS SELECT PARSENAME(class, 1) AS a, PARSENAME(class, 3) AS b, PARSENAME(class + '.x.y', 1) AS c FROM dim_drug
GO
-- status: review brackets
-- => otc|nsaid|NULL
-- => NSAID|NULL|y
-- => NULL|NULL|NULL
CREATE VIEW guids AS SELECT guid, LOWER(guid) AS a, LEFT(guid, 8) AS b FROM dim_drug WHERE guid = 'A0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AND guid LIKE 'a0%'
GO
-- => A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|A0EEBC99
CREATE VIEW old_large_types AS SELECT CAST(notes AS nvarchar(max)) + '!' AS a, DATALENGTH(notes) AS b FROM dim_drug WHERE notes LIKE '%OLD'
GO
-- => old!|6
-- => cold!|8
CREATE VIEW row_hashes AS
SELECT COUNT(DISTINCT HASHBYTES('SHA2_256', CONCAT(code, N'|', valid_to))) AS a, COUNT(DISTINCT CHECKSUM(code)) AS b, COUNT(DISTINCT BINARY_CHECKSUM(class, price)) AS c FROM dim_drug
GO
-- status: review compute stored
-- => 3|2|3
CREATE VIEW placeholders_as_numbers AS SELECT TRY_CAST(LEFT('-' + ward, id) AS int) AS a, TRY_CAST(LEFT('-' + ward, id) AS money) AS b, TRY_CAST(LEFT('-' + ward, id) AS decimal) AS c FROM fact_rx WHERE id < 3
GO
-- => 0|0.0000|NULL
-- => NULL|NULL|NULL
CREATE VIEW weighted_average AS SELECT SUM(cost * qty) / NULLIF(SUM(qty), 0) AS a, AVG(qty) AS b, SUM(dose * qty) AS c, AVG(price) AS d FROM fact_rx f LEFT JOIN dim_drug d ON d.drug_key = f.drug_key
GO
-- => 3.661538|3|8.75|1.3250
CREATE VIEW grouped_by_a_lookup AS SELECT dbo.drug_name(drug_key) AS drug, SUM(qty) AS n FROM fact_rx WHERE id > 2 GROUP BY dbo.drug_name(drug_key)
GO
-- => Insulin|1
-- => NULL|7
CREATE VIEW lookup_after_grouping AS SELECT dbo.drug_name(MAX(drug_key)) AS drug, dbo.band(SUM(qty)) AS band FROM fact_rx GROUP BY ward
GO
-- => Aspirin 💊|Larg
-- => Insulin|Smal
-- => NULL|Larg
CREATE VIEW grouped_by_a_function AS SELECT dbo.band(qty) AS band, COUNT(dbo.drug_name(drug_key)) AS n FROM fact_rx WHERE dbo.band(qty) <> 'smal' GROUP BY dbo.band(qty)
GO
-- => Larg|1
CREATE VIEW grouped_by_a_subquery AS
SELECT is_dear, COUNT(*) AS n FROM (SELECT CASE WHEN EXISTS (SELECT 1 FROM dim_drug d WHERE d.drug_key = f.drug_key AND price > 1.3) THEN 1 ELSE 0 END AS is_dear FROM fact_rx f) AS x GROUP BY is_dear
GO
-- => 1|1
-- => 0|3
CREATE VIEW function_with_a_cte AS SELECT b.ward, l.id FROM budget b CROSS APPLY dbo.latest(b.ward, 1) AS l
GO
-- => ICU|2
CREATE VIEW function_in_a_subquery AS SELECT month, (SELECT COUNT(*) FROM dbo.latest(b.ward, 1)) AS n FROM budget b
GO
-- => 2024-01|1
-- => 2024-01|0
-- => 2024-02|0
CREATE VIEW chained_applies AS
SELECT d.date_key, f.id, g.name FROM dim_date d
OUTER APPLY (SELECT TOP 1 * FROM fact_rx WHERE date_key < d.date_key ORDER BY id DESC) AS f
OUTER APPLY (SELECT TOP 1 name FROM dim_drug WHERE drug_key >= f.drug_key AND valid_from <= d.full_date ORDER BY drug_key DESC) AS g
GO
-- => 20240130|NULL|NULL
-- => 20240131|1|Insulin
-- => 20240201|2|Insulin
CREATE VIEW apply_then_group AS
SELECT x.band, COUNT(*) AS n, SUM(t.same_day) AS same_day FROM fact_rx f
CROSS APPLY (SELECT IIF(qty > 2, 'many', 'few')) AS x (band) OUTER APPLY (SELECT COUNT(*) AS same_day FROM fact_rx o WHERE o.date_key = f.date_key AND o.id <> f.id) AS t
GROUP BY x.band
GO
-- => few|2|1
-- => many|2|1
CREATE VIEW having_with_a_subquery AS
SELECT date_key FROM fact_rx f GROUP BY date_key HAVING SUM(qty) > (SELECT AVG(qty) FROM fact_rx) OR SUM(qty) > (SELECT MAX(qty) FROM fact_rx e WHERE e.date_key < f.date_key)
GO
-- => 20240131
-- => 20240201
CREATE VIEW changed_rows AS SELECT f.id FROM fact_rx f JOIN fact_rx o ON o.id = f.id - 1 WHERE EXISTS (SELECT f.ward EXCEPT SELECT o.ward)
GO
-- => 3
-- => 4
CREATE VIEW pivot_of_a_cte AS
WITH doses AS (SELECT ISNULL(ward, 'none') AS ward, date_key / 100 AS month, qty FROM fact_rx)
SELECT p.month, [ICU] AS icu, [ER] + [none] AS rest FROM doses PIVOT (SUM(qty) FOR ward IN ([ICU], [ER], [none])) AS p JOIN budget b ON b.amount = p.month % 100 OR b.amount = 5
GO
-- => 202401|5|NULL
-- => 202401|5|NULL
-- => 202402|NULL|8
CREATE VIEW two_unpivots AS
SELECT which, moment FROM (SELECT drug_key, valid_from, valid_to, code AS c1, code AS c2 FROM dim_drug WHERE drug_key = 1) AS d
UNPIVOT (moment FOR which IN (valid_from, valid_to)) AS a UNPIVOT (c FOR cs IN (c1, c2)) AS b WHERE cs = 'C1'
GO
-- => valid_from|2020-01-01 00:00:00
-- => valid_to|2024-01-31 00:00:00
CREATE VIEW distinct_list AS
SELECT STUFF((SELECT DISTINCT ', ' + RTRIM(code) FROM dim_drug FOR XML PATH('')), 1, 2, '') AS a, (SELECT drug_key AS [data()] FROM dim_drug ORDER BY drug_key FOR XML PATH('')) AS b
GO
-- => A01, B2|1 2 3
CREATE VIEW list_beside_a_distinct_count AS SELECT STRING_AGG(id, ',') WITHIN GROUP (ORDER BY id) AS a, COUNT(DISTINCT ward) AS b FROM fact_rx
GO
-- status: manual two queries
CREATE VIEW json_of_a_join AS
SELECT (SELECT f.id, d.price * 2 AS twice FROM fact_rx f JOIN dim_drug d ON d.drug_key = f.drug_key WHERE id < 3 ORDER BY id FOR JSON AUTO) AS a
GO
-- => [{"id":1,"twice":2.5000},{"id":2,"twice":2.8000}]
CREATE VIEW json_of_two_tables AS
SELECT (SELECT f.id, d.name, f.qty FROM fact_rx f LEFT JOIN dim_drug d ON d.drug_key = f.drug_key WHERE id > 2 ORDER BY id FOR JSON AUTO, ROOT('rx')) AS a
GO
-- status: review same parent
-- => {"rx":[{"id":3,"qty":1,"d":[{"name":"Insulin"}]},{"id":4,"qty":7,"d":[{}]}]}
CREATE VIEW numbers_by_cross_joins AS
WITH two AS (SELECT 1 AS n UNION ALL SELECT 1), four AS (SELECT 1 AS n FROM two a, two b), tally AS (SELECT TOP (3) ROW_NUMBER() OVER (ORDER BY (SELECT 1)) - 1 AS n FROM four ORDER BY n)
SELECT DATEADD(day, n, '2024-02-28') AS day FROM tally
GO
-- => 2024-02-28 00:00:00
-- => 2024-02-29 00:00:00
-- => 2024-03-01 00:00:00
CREATE VIEW split_by_recursion AS
WITH parts AS (
  SELECT drug_key, CAST('' AS varchar(20)) AS part, CAST(class + '.' AS varchar(21)) AS rest FROM dim_drug WHERE drug_key = 1
  UNION ALL
  SELECT drug_key, CAST(LEFT(rest, CHARINDEX('.', rest) - 1) AS varchar(20)), CAST(STUFF(rest, 1, CHARINDEX('.', rest), '') AS varchar(21)) FROM parts WHERE rest > ''
)
SELECT part FROM parts WHERE part <> ''
GO
-- => nsaid
-- => oral
-- => otc
CREATE VIEW ranges_of_codes AS SELECT id FROM fact_rx f JOIN dim_date d ON d.date_key = f.date_key WHERE CONVERT(char(7), d.full_date, 120) >= '2024-02'
GO
-- => 3
-- => 4
CREATE VIEW odbc_escapes AS SELECT {fn UCASE(ward)} AS a, {fn CONCAT(ward, NULL)} AS b, {fn IFNULL(dose, 9)} AS c FROM fact_rx WHERE given > {d '2024-02-01'} AND given < {ts '2024-02-01 02:00:00'}
GO
-- => ER|NULL|9
CREATE VIEW constant_columns AS SELECT 'rx' AS kind, NULL AS nothing, 0 AS zero, CAST(NULL AS money) AS none, COUNT(*) AS n FROM fact_rx GROUP BY date_key / 100
GO
-- => rx|NULL|0|NULL|2
-- => rx|NULL|0|NULL|2
CREATE VIEW rollup_of_an_expression AS
SELECT ISNULL(CAST(date_key / 100 AS varchar(6)), 'Total') AS month, SUM(date_key / 100) AS a, RANK() OVER (PARTITION BY GROUPING(date_key / 100) ORDER BY SUM(qty) DESC) AS place FROM fact_rx GROUP BY ROLLUP (date_key / 100)
GO
-- => 202401|404802|2
-- => 202402|404804|1
-- => Total|809606|1
CREATE VIEW distinct_count_by_ranks AS
SELECT DISTINCT DENSE_RANK() OVER (ORDER BY date_key) + DENSE_RANK() OVER (ORDER BY date_key DESC) - 1 AS days, MAX(CASE WHEN ward = 'er' THEN cost END) OVER () AS er FROM fact_rx
GO
-- => 3|30.0000
CREATE VIEW star_keeps_the_declared_order AS SELECT * FROM box
GO
-- => 2|6|3
CREATE VIEW same_name_twice AS SELECT f.id, [ID ] = b.amount FROM fact_rx f JOIN (SELECT b.*, b.ward AS Ward2 FROM budget b) AS b ON b.WARD2 = f.Ward WHERE f.id = 1
GO
-- => 1|10.00
