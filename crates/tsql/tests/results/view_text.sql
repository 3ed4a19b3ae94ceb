CREATE TABLE pair (a varchar(5) NULL, b varchar(5) NULL, n int NULL, z varchar(5) NULL)
CREATE TABLE word (id int NOT NULL PRIMARY KEY, v varchar(12) NULL, c char(5) NULL, u nvarchar(12) NULL, m nvarchar(max) NULL)
CREATE TABLE [order] ([Unit Cost] int, [user] int, [tag] int, [a]]b] int, [c"d] int)
GO
INSERT pair VALUES ('4', '2', 2, NULL)
INSERT word VALUES (1, 'Ab c  ', 'ab', N'阿司匹林', N'x,y'), (2, '', '', N'', N''), (3, NULL, NULL, NULL, NULL)
INSERT [order] VALUES (1, 2, 3, 4, 5)
GO
-- C-28
CREATE VIEW plus_follows_types AS SELECT p = a + b, q = a + n, r = a + z, s = CONCAT(a, z, b) FROM pair
GO
-- => 42|6|NULL|42
-- C-10
CREATE VIEW awkward_names AS SELECT [Unit Cost], o.[user], [tag] + [a]]b] AS [x"y], [c"d] AS [select] FROM [order] AS o
GO
-- => 1|2|7|5
CREATE VIEW concat_of_other_types AS
SELECT CONCAT(n, '-', 1.50, '-', CAST(1 AS bit), z, '-', CAST('20240102' AS date)) AS a, CONCAT(z, NULL) AS b FROM pair
GO
-- => 2-1.50-1-2024-01-02|
CREATE VIEW concat_ws_skips_nulls AS SELECT id, CONCAT_WS(', ', id, RTRIM(v), u) AS a FROM word
GO
-- => 1|1, Ab c, 阿司匹林
-- => 2|2, , 
-- => 3|3
CREATE VIEW empty_text_is_zero AS SELECT v + 1 AS a, CAST(v AS datetime) AS b, CAST(v AS money) AS c FROM word WHERE id = 2
GO
-- status: review reads this text as a date
-- => 1|1900-01-01 00:00:00|0.0000
CREATE VIEW len_ignores_trailing_blanks AS SELECT id, LEN(v) AS a, LEN(c) AS b, LEN(u) AS c, LEN(m) AS d, LEN(id * 100) AS e FROM word
GO
-- => 1|4|2|4|3|3
-- => 2|0|0|0|0|3
-- => 3|NULL|NULL|NULL|NULL|3
CREATE VIEW datalength_counts_source_bytes AS
SELECT id, DATALENGTH(v) AS a, DATALENGTH(c) AS b, DATALENGTH(u) AS c, DATALENGTH(id) AS d FROM word
GO
-- => 1|6|5|8|4
-- => 2|0|5|0|4
-- => 3|NULL|NULL|NULL|4
CREATE VIEW char_keeps_its_padding AS SELECT '[' + c + ']' AS a, CONCAT(c, '.') AS b, RIGHT(c, 4) + '.' AS c, REVERSE(c) AS d FROM word WHERE id = 1
GO
-- => [ab   ]|ab   .|b   .|   ba
CREATE VIEW isnull_cuts_and_coalesce_widens AS
SELECT ISNULL(z, 'unknown') AS a, COALESCE(z, 'unknown') AS b, ISNULL(NULLIF(n, 2), 2.9) AS c, COALESCE(NULLIF(n, 2), 2.9) AS d FROM pair
GO
-- => unkno|unknown|2|2.9
CREATE VIEW isnull_of_char AS SELECT ISNULL(c, 'x') + '.' AS a, COALESCE(c, 'x') + '.' AS b FROM word WHERE id <> 2
GO
-- => ab   .|ab   .
-- => x    .|x.
CREATE VIEW casts_cut_text AS
SELECT CAST(v AS varchar(2)) AS a, CAST(u AS nvarchar(2)) AS b, CAST(REPLICATE('abcd', 10) AS varchar) AS c, CAST(v AS char(8)) + '.' AS d
FROM word WHERE id = 1
GO
-- => Ab|阿司|abcdabcdabcdabcdabcdabcdabcdab|Ab c    .
CREATE VIEW number_that_does_not_fit_is_a_star AS SELECT CAST(n * 100 AS varchar(2)) AS a, CAST(n * 10 AS varchar(2)) AS b FROM pair
GO
-- => *|20
CREATE VIEW parts_of_text AS
SELECT LEFT(u, 2) AS a, RIGHT(u, 1) AS b, SUBSTRING(u, 2, 2) AS c, SUBSTRING(v, 0, 3) AS d, SUBSTRING(v, -1, 3) AS e, SUBSTRING(v, 20, 2) AS f
FROM word WHERE id = 1
GO
-- => 阿司|林|司匹|Ab|A|
CREATE VIEW zero_padded_number AS SELECT RIGHT('0000' + CAST(n AS varchar(10)), 4) AS a, RIGHT('0000' + n, 4) AS b, LEFT(n * 1234, 2) AS c FROM pair
GO
-- => 0002|2|24
CREATE VIEW trims AS
SELECT LTRIM('  ' + v) + '.' AS a, RTRIM(v) + '.' AS b, TRIM(' ' + v) + '.' AS c, TRIM('a ' FROM v) AS d FROM word WHERE id = 1
GO
-- => Ab c  .|Ab c.|Ab c.|b c
CREATE VIEW letter_case AS SELECT UPPER(v) + '.' AS a, LOWER(v) + '.' AS b, UPPER(c) + '.' AS c FROM word WHERE id = 1
GO
-- => AB C  .|ab c  .|AB   .
CREATE VIEW charindex_follows_the_collation AS
SELECT id, CHARINDEX('B', v) AS a, CHARINDEX(' ', v, 4) AS b, CHARINDEX('', v) AS c, CHARINDEX(N'匹', u) AS d, CHARINDEX('a', v, -5) AS e FROM word
GO
-- => 1|2|5|0|3|1
-- => 2|0|0|0|0|0
-- => 3|NULL|NULL|NULL|NULL|NULL
CREATE VIEW text_before_a_comma AS SELECT LEFT(m, CHARINDEX(',', m + ',') - 1) AS a, SUBSTRING(m, CHARINDEX(',', m) + 1, LEN(m)) AS b FROM word
GO
-- => x|y
-- => |
-- => NULL|NULL
CREATE VIEW patindex_finds_classes AS
SELECT PATINDEX('%[0-9]%', v + '7') AS a, PATINDEX('%B_C%', v) AS b, PATINDEX('b%', v) AS c, PATINDEX('%[^ab]%', v) AS d FROM word WHERE id = 1
GO
-- => 7|2|0|3
CREATE VIEW replace_follows_the_collation AS
SELECT REPLACE(v, 'a', 'xy') + '.' AS a, REPLACE(v, ' ', '') AS b, REPLACE(v, '', 'x') + '.' AS c, REPLACE(v, 'b', NULL) AS d, REPLACE(c, ' ', '_') AS e
FROM word WHERE id = 1
GO
-- => xyb c  .|Abc|Ab c  .|NULL|ab___
CREATE VIEW replace_by_special_characters AS
SELECT REPLACE(v, 'A', '\1') + '.' AS a, REPLACE(v, 'c', u) + '.' AS b FROM word WHERE id = 1
GO
-- status: review only the same case
-- => \1b c  .|Ab 阿司匹林  .
CREATE VIEW stuff_replaces_a_part AS
SELECT STUFF(v, 2, 2, '--') + '.' AS a, STUFF(v, 0, 1, 'x') AS b, STUFF(v, 7, 1, 'x') AS c, STUFF(v, 3, 99, NULL) AS d, STUFF(v, 1, -1, 'x') AS e
FROM word WHERE id = 1
GO
-- => A--c  .|NULL|NULL|Ab|NULL
CREATE VIEW repeats AS SELECT REPLICATE(a, n) AS a, REPLICATE(a, -n) AS b, '[' + SPACE(n) + ']' AS c, REPLICATE('0', 5 - LEN(a)) + a AS d FROM pair
GO
-- => 44|NULL|[  ]|00004
CREATE VIEW translate_characters AS SELECT TRANSLATE(v, 'aC', '12') + '.' AS a, TRANSLATE(m, ',', ';') AS b FROM word WHERE id = 1
GO
-- => 1b 2  .|x;y
CREATE VIEW character_codes AS SELECT UNICODE(u) AS a, CHAR(65) + NCHAR(33647) AS b, LEN(REPLACE(v + CHAR(13) + CHAR(10), CHAR(10), '')) AS c FROM word
GO
-- => 38463|A药|7
-- => NULL|A药|1
-- => NULL|A药|NULL
CREATE VIEW quoted_names AS SELECT QUOTENAME(a + ']') AS a, QUOTENAME(a, '''') AS b, QUOTENAME(z) AS c FROM pair
GO
-- => [4]]]|'4'|NULL
CREATE VIEW str_pads_on_the_left AS SELECT STR(n) AS a, STR(n * 1000, 3) AS b, STR(n, 6, 2) AS c, LTRIM(STR(n)) AS d FROM pair
GO
-- =>          2|***|  2.00|2
CREATE VIEW quotes_and_backslashes AS SELECT 'it''s \n ' + a + '\' AS a, '-- no comment' AS b, '$$' AS c FROM pair
GO
-- => it's \n 4\|-- no comment|$$
CREATE VIEW choices AS
SELECT IIF(n > 1, 'many', 'one') AS a, CHOOSE(n, 'x', 'y') AS b, CHOOSE(n + 1, 'x', 'y') AS c, NULLIF(a, '4 ') AS d, IIF(z = 'a', 1, 0) AS e FROM pair
GO
-- => many|y|NULL|NULL|0
CREATE VIEW case_takes_the_highest_type AS
SELECT CASE WHEN n = 2 THEN '07' ELSE n END AS a, CASE n WHEN '2' THEN 1 ELSE 0.25 END AS b, CASE z WHEN NULL THEN 'y' END AS c FROM pair
GO
-- => 7|1.00|NULL
CREATE VIEW hash_of_ascii AS SELECT CONVERT(varchar(32), HASHBYTES('MD5', CAST(n AS varchar(9))), 2) AS a FROM pair
GO
-- => C81E728D9D4C2F636F067F89CC14862C
CREATE VIEW narrowed_unicode AS SELECT CAST(u AS varchar(12)) AS a FROM word
GO
-- status: review code page
CREATE VIEW checksum_is_its_own AS SELECT CHECKSUM_AGG(id) AS a FROM word
GO
-- status: manual FNV_HASH
