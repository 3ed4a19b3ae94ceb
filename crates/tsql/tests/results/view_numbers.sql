CREATE TABLE n (
  id int NOT NULL PRIMARY KEY, t tinyint NULL, s smallint NULL, i int NULL, b bigint NULL, d decimal(9,2) NULL,
  m money NULL, f float NULL, r real NULL, flag bit NULL
)
CREATE TABLE raw (id int NOT NULL PRIMARY KEY, v varchar(20) NULL)
CREATE TABLE wide (x decimal(38,10) NOT NULL, y decimal(18,4) NOT NULL, z decimal(19,4) NOT NULL)
GO
INSERT n VALUES (1, 200, 300, 7, 5000000000, 10.55, 100.5, 2.5, 0.5, 1), (2, 1, -2, -8, -3, -2.50, 0.0001, -1.75, 1.5, 0)
INSERT n (id) VALUES (3)
INSERT raw VALUES (1, ' 12 '), (2, '1.5'), (3, 'abc'), (4, ''), (5, '99999999999'), (6, NULL), (7, '-1e2')
INSERT wide VALUES (1.2345678951, 2, 3)
GO
CREATE VIEW integer_division_truncates AS SELECT i / 2 AS a, i % 3 AS b, b / 2 AS c, 1 / 2 * i AS d FROM n
GO
-- => 3|1|2500000000|0
-- => -4|-2|-1|0
-- => NULL|NULL|NULL|NULL
CREATE VIEW integer_average_truncates AS SELECT AVG(i) AS a, AVG(t) AS b, AVG(b) AS c, AVG(i * 1.0) AS d, AVG(CAST(i AS float)) AS e FROM n
GO
-- => 0|100|2499999998|-0.500000|-0.5
CREATE VIEW decimal_average_has_six_places AS SELECT AVG(d) AS a, AVG(m) AS b, SUM(d) AS c, SUM(m) AS d, SUM(t) AS e FROM n
GO
-- => 4.025000|50.2500|8.05|100.5001|201
CREATE VIEW counts_divide_as_integers AS
SELECT COUNT(i) / COUNT(*) AS a, 100 * COUNT(i) / COUNT(*) AS b, 100.0 * COUNT(i) / COUNT(*) AS c, SUM(s) / 4 AS d, SUM(b) / 2 AS e FROM n
GO
-- => 0|66|66.666666666666|74|2499999998
CREATE VIEW small_integers_widen_beside_int AS SELECT t * 1000 AS a, s * 1000 AS b, -t AS c, t + s AS d, ABS(s) * s AS e FROM n WHERE id = 1
GO
-- => 200000|300000|-200|500|90000
CREATE VIEW decimal_quotients AS SELECT d / 3 AS a, i / 3.0 AS b, d / i AS c, 1 / d AS d FROM n WHERE id < 3
GO
-- => 3.516666|2.333333|1.5071428571428|0.0947867298
-- => -0.833333|-2.666666|0.3125000000000|-0.4000000000
CREATE VIEW decimal_products_and_sums AS SELECT d * d AS a, d * 1.1 AS b, d + 0.005 AS c, d - i AS d, d % 3 AS e FROM n WHERE id < 3
GO
-- => 111.3025|11.605|10.555|3.55|1.55
-- => 6.2500|-2.750|-2.495|5.50|-2.50
CREATE VIEW wide_decimals_give_up_places AS SELECT x * y AS a, x / z AS b, x + y AS c, y / z AS d FROM wide
GO
-- => 2.469136|0.411522|3.2345678951|0.66666666666666666666
CREATE VIEW quotient_of_sums AS SELECT SUM(d) / SUM(d + 1) AS a, SUM(d) * 1.5 AS b, SUM(d) / COUNT(d) AS c FROM n
GO
-- => 0.800995|12.075|4.025000
CREATE VIEW money_keeps_four_places AS SELECT m / 7 AS a, m / 7 * 7 AS b, m * m AS c, m * 0.12345 AS d, m + i AS e FROM n WHERE id = 1
GO
-- => 14.3571|100.4997|10100.2500|12.406725000|107.5000
CREATE VIEW casts_to_integers AS SELECT CAST(d AS int) AS a, CAST(f AS int) AS b, CAST(m AS int) AS c, CAST(r AS bigint) AS d FROM n WHERE id < 3
GO
-- => 10|2|101|0
-- => -2|-1|0|1
CREATE VIEW casts_to_fewer_places_round AS
SELECT CAST(d AS decimal(9,1)) AS a, CAST(d AS decimal) AS b, CAST(f AS decimal(5,1)) AS c, CAST(i AS decimal(6,3)) AS d, CAST(d / 3 AS money) AS e
FROM n WHERE id < 3
GO
-- => 10.6|11|2.5|7.000|3.5167
-- => -2.5|-3|-1.8|-8.000|-0.8333
CREATE VIEW round_keeps_the_scale AS SELECT ROUND(d, 1) AS a, ROUND(d, 0) AS b, ROUND(d, 1, 1) AS c, ROUND(s, -2) AS d, ROUND(m, 0) AS e FROM n WHERE id < 3
GO
-- => 10.60|11.00|10.50|300|101.0000
-- => -2.50|-3.00|-2.50|0|0.0000
CREATE VIEW round_of_floats_goes_away_from_zero AS SELECT ROUND(f, 0) AS a, ROUND(f, 1) AS b, ROUND(r, 0) AS c FROM n WHERE id < 3
GO
-- => 3|2.5|1
-- => -2|-1.8|2
CREATE VIEW floor_and_ceiling AS SELECT FLOOR(d) AS a, CEILING(d) AS b, CEILING(i / 2) AS c, CEILING(i / 2.0) AS d, FLOOR(f) AS e, CEILING(m) AS f FROM n WHERE id < 3
GO
-- => 10|11|3|4|2|101.0000
-- => -3|-2|-4|-4|-2|1.0000
CREATE VIEW functions_keep_their_arguments_type AS
SELECT POWER(i, 2) AS a, POWER(2, -id) AS b, POWER(d, 2) AS c, SIGN(d) AS d, ABS(-d) AS e, SQUARE(i) AS f, SQRT(i + 9) AS g, DEGREES(id) AS h FROM n WHERE id = 1
GO
-- => 49|0|111.30|1.00|10.55|49|4|57
CREATE VIEW logarithms AS SELECT LOG(id) AS a, LOG10(id * 1000) AS b, CAST(LOG(id * 8, 2) AS decimal(5,2)) AS c, CAST(EXP(id) AS decimal(5,3)) AS d FROM n WHERE id = 1
GO
-- => 0|3|3.00|2.718
CREATE VIEW floats_win AS SELECT i / f AS a, f * d AS b, i / 2e0 AS c, r * 3 AS d FROM n WHERE id = 1
GO
-- => 2.8|26.375|3.5|1.5
CREATE VIEW bits_are_numbers AS
SELECT flag, flag + 1 AS a, ~flag AS b, flag & 1 AS c, CAST(i AS bit) AS d, CAST(flag AS varchar(1)) AS e, flag * d AS f, ISNULL(flag, 0) AS g FROM n
GO
-- => t|2|f|1|t|1|10.55|t
-- => f|1|t|0|t|0|0.00|f
-- => NULL|NULL|NULL|NULL|NULL|NULL|NULL|f
CREATE VIEW bits_in_conditions AS
SELECT id, CASE WHEN flag = 1 THEN 'on' WHEN flag = 'false' THEN 'off' END AS a, CASE flag WHEN 0 THEN flag ELSE 5 END AS b, IIF(flag <> 2, 1, 0) AS c
FROM n WHERE COALESCE(flag, 0) IN (0, 1)
GO
-- => 1|on|5|1
-- => 2|off|0|1
-- => 3|NULL|5|0
CREATE VIEW bits_in_groups AS SELECT flag, SUM(CAST(flag AS int)) AS a, MAX(flag + 0) AS b, COUNT(flag) AS c FROM n GROUP BY flag
GO
-- => t|1|1|1
-- => f|0|0|1
-- => NULL|NULL|NULL|0
CREATE VIEW operators_on_bits AS SELECT i & 5 AS a, i | 8 AS b, i ^ 2 AS c, ~i AS d, ~t AS e, 1 + i & 12 AS f FROM n WHERE id = 1
GO
-- => 5|15|5|-8|55|8
CREATE VIEW signs_bind_loosely AS SELECT 100 / -i * 2 AS a, - -i AS b, 2 - -i AS c, -i % 4 AS d FROM n WHERE id = 1
GO
-- => -7|7|9|-3
CREATE VIEW large_literals_are_decimals AS SELECT 2147483649 / i AS a, 2147483647 / i AS b FROM n WHERE id = 1
GO
-- => 306783378.42857142857|306783378
CREATE VIEW numbers_as_text AS
SELECT CAST(d AS varchar(20)) AS a, CAST(m AS varchar(20)) AS b, CONVERT(varchar(20), m * 1000, 1) AS c, CONVERT(varchar(20), m, 2) AS d, CAST(d / 100 AS varchar(20)) AS e
FROM n WHERE id < 3
GO
-- => 10.55|100.50|100,500.00|100.5000|0.105500
-- => -2.50|0.00|0.10|0.0001|-0.025000
CREATE VIEW float_as_text AS SELECT CAST(f AS varchar(20)) AS a FROM n
GO
-- status: review 6 digits
CREATE VIEW try_cast_gives_null AS
SELECT id, TRY_CAST(v AS int) AS a, TRY_CONVERT(decimal(5,0), v) AS b, TRY_CAST(v AS float) AS c, TRY_CAST(v AS bigint) AS d FROM raw
GO
-- => 1|12|12|12|12
-- => 2|NULL|2|1.5|NULL
-- => 3|NULL|NULL|NULL|NULL
-- => 4|0|NULL|0|0
-- => 5|NULL|NULL|99999999999|99999999999
-- => 6|NULL|NULL|NULL|NULL
-- => 7|NULL|NULL|-100|NULL
CREATE VIEW try_cast_of_numbers AS SELECT TRY_CAST(s AS tinyint) AS a, TRY_CAST(b AS int) AS b, TRY_CAST(d AS decimal(2,1)) AS c FROM n WHERE id < 3
GO
-- => NULL|NULL|NULL
-- => NULL|-3|-2.5
CREATE VIEW text_compares_as_a_number AS SELECT id FROM n WHERE i = '007' OR d < '-2.4'
GO
-- => 1
-- => 2
CREATE VIEW guarded_division AS SELECT id, 10 / NULLIF(t - 1, 0) AS a, ISNULL(d / NULLIF(t - 1, 0), 0) AS b FROM n
GO
-- => 1|0|0.0530150753768
-- => 2|NULL|0.0000000000000
-- => 3|NULL|0.0000000000000
CREATE VIEW greatest_skips_nulls AS
SELECT GREATEST(i, d, NULL) AS a, LEAST(i, s, id) AS b, (SELECT MAX(v) FROM (VALUES (i), (id)) AS t (v)) AS c FROM n
GO
-- => 10.55|1|7
-- => -2.50|-8|2
-- => NULL|3|3
CREATE VIEW formatted_numbers AS
SELECT FORMAT(d * 1000, 'N1') AS a, FORMAT(i, '000') AS b, FORMAT(d, '#,##0.0#') AS c, FORMAT(i, 'D4') AS d, FORMAT(d / 100, '0.0%') AS e FROM n
GO
-- => 10,550.0|007|10.55|0007|10.6%
-- => -2,500.0|-008|-2.5|-0008|-2.5%
-- => NULL|NULL|NULL|NULL|NULL
CREATE VIEW spread_of_values AS SELECT VAR(i) AS a, VARP(i) AS b, STDEVP(i) AS c, COUNT_BIG(DISTINCT flag) AS d, SUM(DISTINCT id / 2) AS e FROM n
GO
-- => 112.5|56.25|7.5|2|1
CREATE VIEW totals_of_no_rows AS SELECT COUNT(*) AS a, SUM(i) AS b, ISNULL(SUM(d), 0) AS c, MAX(f) AS d FROM n WHERE id > 9
GO
-- => 0|NULL|0.00|NULL
