CREATE TABLE city (id int NOT NULL PRIMARY KEY, name varchar(20) NULL, code char(4) NULL, exact varchar(20) COLLATE Latin1_General_CS_AS NULL)
CREATE TABLE visit (id int NOT NULL PRIMARY KEY, name nvarchar(20) NULL, plain nvarchar(20) COLLATE Latin1_General_CI_AI NULL)
CREATE TABLE sign (v varchar(20) NOT NULL)
GO
INSERT city VALUES (1, 'Paris', 'ab', 'Paris'), (2, 'PARIS ', 'AB', 'PARIS'), (3, 'rome', 'c1', 'rome '), (4, NULL, NULL, NULL)
INSERT visit VALUES (1, N'paris', N'café'), (2, N'Oslo ', N'cafe'), (3, NULL, NULL)
INSERT sign VALUES ('50%'), ('a_b'), ('a\b'), ('[x]'), ('a.b'), ('axb'), ('7')
GO
CREATE VIEW equality_ignores_case_and_blanks AS SELECT id FROM city WHERE name = 'paris'
GO
-- => 1
-- => 2
CREATE VIEW lists_ignore_case AS SELECT id, IIF(name IN ('ROME  ', 'oslo'), 1, 0) AS a, IIF(code <> 'aB ', 1, 0) AS b, CASE name WHEN 'paris' THEN 'fr' END AS c FROM city
GO
-- => 1|0|0|fr
-- => 2|0|0|fr
-- => 3|1|1|NULL
-- => 4|0|0|NULL
CREATE VIEW literal_in_a_list_of_columns AS SELECT IIF('B' IN (name, 'b'), 1, 0) AS a, IIF('ROME' IN (code, name), 1, 0) AS b FROM city WHERE id = 3
GO
-- => 1|1
CREATE VIEW joins_ignore_case AS SELECT c.id, v.id AS visit FROM city c JOIN visit v ON v.name = c.name
GO
-- => 1|1
-- => 2|1
CREATE VIEW groups_ignore_case AS SELECT UPPER(RTRIM(name)) AS a, COUNT(*) AS n FROM city GROUP BY name
GO
-- => PARIS|2
-- => ROME|1
-- => NULL|1
CREATE VIEW distinct_ignores_case AS
SELECT COUNT(DISTINCT name) AS a, COUNT(DISTINCT exact) AS b, (SELECT COUNT(*) FROM (SELECT DISTINCT name, code FROM city) AS d) AS c FROM city
GO
-- => 2|3|3
CREATE VIEW sets_ignore_case AS
SELECT
  (SELECT COUNT(*) FROM (SELECT name FROM city UNION SELECT name FROM visit) AS u) AS a,
  (SELECT COUNT(*) FROM (SELECT name FROM city INTERSECT SELECT name FROM visit) AS i) AS b,
  (SELECT MAX(LEN(name)) FROM (SELECT name FROM city EXCEPT SELECT name FROM visit) AS e) AS c
GO
-- status: converted
-- => 4|2|4
CREATE VIEW partitions_ignore_case AS SELECT id, COUNT(*) OVER (PARTITION BY name) AS a, ROW_NUMBER() OVER (PARTITION BY code ORDER BY id) AS b FROM city
GO
-- => 1|2|1
-- => 2|2|2
-- => 3|1|1
-- => 4|1|1
CREATE VIEW subqueries_ignore_case AS
SELECT id FROM visit v WHERE name IN (SELECT name FROM city) AND EXISTS (SELECT * FROM city c WHERE c.name = v.name)
GO
-- => 1
CREATE VIEW sensitive_column AS SELECT id FROM city WHERE exact = 'Paris' OR exact = 'rome' OR exact LIKE 'p%'
GO
-- => 1
-- => 3
CREATE VIEW collate_overrides AS
SELECT id, IIF(name COLLATE Latin1_General_BIN = 'PARIS', 1, 0) AS a, IIF(exact = 'paris' COLLATE DATABASE_DEFAULT, 1, 0) AS b, IIF(name = exact COLLATE Latin1_General_CS_AS, 1, 0) AS c FROM city
GO
-- => 1|0|1|1
-- => 2|1|1|1
-- => 3|0|0|1
-- => 4|0|0|0
CREATE VIEW made_text_ignores_case AS
SELECT id, IIF(LEFT(name, 1) + 'x' = 'PX', 1, 0) AS a, IIF(IIF(id = 1, 'Yes', 'No') = 'YES', 1, 0) AS b, IIF(DATENAME(month, '20240501') = 'MAY', 1, 0) AS c, IIF('a' = 'A ', 1, 0) AS d
FROM city WHERE id IN (1, 3)
GO
-- => 1|1|1|1|1
-- => 3|0|0|1|1
CREATE VIEW labels AS SELECT id, CASE WHEN id < 3 THEN 'Low' ELSE 'High' END AS label, name FROM city
GO
-- => 1|Low|Paris
-- => 2|Low|PARIS 
-- => 3|High|rome
-- => 4|High|NULL
CREATE VIEW labels_of_a_view_ignore_case AS SELECT id, label + ISNULL(name, '') AS a FROM labels WHERE label = 'HIGH' AND ISNULL(name, label) <> 'high'
GO
-- => 3|Highrome
CREATE VIEW literals_in_a_union AS SELECT COUNT(*) AS n FROM (SELECT name FROM city UNION SELECT 'ROME' UNION SELECT 'Bern') AS u WHERE name <> 'bern'
GO
-- => 2
CREATE VIEW blank_is_empty AS SELECT id, IIF(SPACE(id) = '', 1, 0) AS a, NULLIF(SPACE(id), '') AS b, NULLIF(name, 'paris') AS c FROM city WHERE id IN (2, 3)
GO
-- => 2|1|NULL|NULL
-- => 3|1|NULL|rome
CREATE VIEW like_ignores_case AS SELECT id, IIF(name LIKE 'pa%', 1, 0) AS a, IIF(name LIKE '%IS', 1, 0) AS b, IIF(code LIKE 'a_', 1, 0) AS c, IIF(name NOT LIKE '%R_S%', 1, 0) AS d FROM city
GO
-- => 1|1|1|1|0
-- => 2|1|1|1|0
-- => 3|0|0|0|1
-- => 4|0|0|0|0
CREATE VIEW unicode_like_counts_blanks AS SELECT id, IIF(name LIKE 'oslo', 1, 0) AS a, IIF(name LIKE 'oslo ', 1, 0) AS b FROM visit WHERE id = 2
GO
-- => 2|0|1
CREATE VIEW like_has_classes AS SELECT v FROM sign WHERE v LIKE '[0-9]%' OR v LIKE 'A[XY]B'
GO
-- => 50%
-- => 7
-- => axb
CREATE VIEW like_has_negated_classes AS SELECT v FROM sign WHERE v NOT LIKE '%[^0-9]%'
GO
-- => 7
CREATE VIEW brackets_escape AS SELECT v FROM sign WHERE v LIKE '%[%]' OR v LIKE 'a[_]b' OR v LIKE '[[]x]'
GO
-- => 50%
-- => a_b
-- => [x]
CREATE VIEW like_has_no_default_escape AS SELECT v FROM sign WHERE v LIKE 'a\_' OR v LIKE '%!%' ESCAPE '!' OR v LIKE '[a].b'
GO
-- => a\b
-- => 50%
-- => a.b
CREATE VIEW like_of_a_column AS SELECT c.id FROM city c JOIN visit v ON c.name LIKE v.name + '%'
GO
-- status: review pattern of LIKE varies
-- => 1
-- => 2
CREATE VIEW range_of_letters AS SELECT id FROM city WHERE name LIKE '[p-q]%'
GO
-- status: review accented letters
-- => 1
-- => 2
CREATE VIEW order_of_text AS SELECT UPPER(RTRIM(MIN(name))) AS a, MAX(name) AS b FROM city
GO
-- status: review order of text
-- => PARIS|rome
CREATE VIEW accents_are_ignored AS SELECT id FROM visit WHERE plain = N'cafe'
GO
-- status: review ignores accents
