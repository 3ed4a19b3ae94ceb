CREATE TABLE t (
  id int NOT NULL PRIMARY KEY, d date NULL, dt datetime NULL, d2 datetime2(6) NULL, sd smalldatetime NULL, tm time(3) NULL,
  k int NULL
)
CREATE TABLE raw (iso varchar(30), packed char(8), british varchar(10), us varchar(10))
CREATE TABLE instant (o datetimeoffset(0) NOT NULL)
GO
INSERT t VALUES
  (1, '2024-02-29', '2024-01-02 03:04:05.007', '2023-12-31 23:59:59.999999', '2024-03-10 14:30', '13:05:09.120', 20240315),
  (2, '2023-01-01', '2021-11-28 15:00:00', '2024-01-01 00:00:00', '2024-01-01 00:00', '00:00:00', 19991231)
INSERT t (id) VALUES (3)
INSERT raw VALUES ('2024-03-04 05:06:07', '20240304', '04/03/2024', '03/04/2024')
INSERT instant VALUES ('2024-06-01 23:30:00 -05:00')
GO
CREATE VIEW parts_of_dates AS SELECT YEAR(d) AS a, MONTH(d) AS b, DAY(d) AS c, DATEPART(q, d) AS d, DATEPART(dy, d) AS e, DATEPART(m, dt) AS f FROM t
GO
-- => 2024|2|29|1|60|1
-- => 2023|1|1|1|1|11
-- => NULL|NULL|NULL|NULL|NULL|NULL
CREATE VIEW parts_of_times AS
SELECT DATEPART(hh, dt) AS a, DATEPART(n, dt) AS b, DATEPART(s, d2) AS c, DATEPART(ms, dt) AS d, DATEPART(mcs, d2) AS e, DATEPART(hour, tm) AS f FROM t WHERE id = 1
GO
-- => 3|4|59|7|999999|13
CREATE VIEW parts_are_integers AS SELECT YEAR(d) / 100 AS a, (MONTH(d) - 1) / 3 + 1 AS b, YEAR(d) * 100 + MONTH(d) AS c, DAY(d) % 2 AS d FROM t WHERE id = 1
GO
-- => 20|1|202402|1
CREATE VIEW weeks_start_on_sunday AS
SELECT DATEPART(weekday, d) AS a, DATEPART(week, d) AS b, DATEPART(iso_week, d) AS c, DATEPART(wk, d2) AS d, (DATEPART(dw, dt) + @@DATEFIRST) % 7 AS e FROM t WHERE id < 3
GO
-- => 5|9|9|53|3
-- => 1|1|52|1|1
CREATE VIEW names_of_parts AS SELECT DATENAME(month, d) + '.' AS a, DATENAME(dw, d) + '.' AS b, DATENAME(year, d) + DATENAME(q, d) AS c, LEFT(DATENAME(mm, dt), 3) AS d FROM t WHERE id < 3
GO
-- => February.|Thursday.|20241|Jan
-- => January.|Sunday.|20231|Nov
CREATE VIEW datediff_counts_boundaries AS
SELECT DATEDIFF(year, d2, '20240101') AS a, DATEDIFF(month, d2, '20240101') AS b, DATEDIFF(day, d2, '20240101') AS c,
  DATEDIFF(hour, d2, '20240101') AS d, DATEDIFF(second, d2, '20240101') AS e, DATEDIFF(quarter, d, d2) AS f FROM t WHERE id = 1
GO
-- => 1|1|1|1|1|-1
CREATE VIEW datediff_weeks_turn_on_sunday AS
SELECT DATEDIFF(week, '20221231', d) AS a, DATEDIFF(wk, d, '20230107') AS b, DATEDIFF(ww, d, '20221231') AS c, DATEDIFF(day, d, '20230111') / 7 AS d FROM t WHERE id = 2
GO
-- => 1|0|-1|1
CREATE VIEW datediff_of_times AS SELECT DATEDIFF(minute, '08:00', tm) AS a, DATEDIFF_BIG(ms, '19700101', dt) AS b, DATEDIFF(second, 0, tm) AS c FROM t WHERE id = 1
GO
-- => 305|1704164645007|47109
CREATE VIEW dateadd_keeps_the_type AS
SELECT DATEADD(year, 1, d) AS a, DATEADD(m, -id, d) AS b, DATEADD(d, 1.9, d) AS c, DATEADD(wk, 1, dt) AS d, DATEADD(hour, 12, tm) AS e, DATEADD(q, 1, '20240131') AS f FROM t WHERE id = 1
GO
-- => 2025-02-28|2024-01-29|2024-03-01|2024-01-09 03:04:05.007|01:05:09.12|2024-04-30 00:00:00
CREATE VIEW datetime_has_ticks AS SELECT DATEADD(ms, -3, dt) AS a, DATEADD(ms, 1, dt) AS b, DATEADD(ms, 2, dt) AS c, DATEADD(ms, 5, dt) AS d FROM t WHERE id = 2
GO
-- => 2021-11-28 14:59:59.997|2021-11-28 15:00:00|2021-11-28 15:00:00.003|2021-11-28 15:00:00.007
CREATE VIEW start_of_a_period AS
SELECT DATEADD(month, DATEDIFF(month, 0, dt), 0) AS a, DATEADD(dd, DATEDIFF(dd, 0, dt), 0) AS b, DATEADD(wk, DATEDIFF(wk, 0, dt), 0) AS c,
  DATEADD(yy, DATEDIFF(yy, 0, dt) + 1, -1) AS d FROM t WHERE id = 2
GO
-- => 2021-11-01 00:00:00|2021-11-28 00:00:00|2021-11-29 00:00:00|2021-12-31 00:00:00
CREATE VIEW datetrunc_parts AS SELECT DATETRUNC(month, d) AS a, DATETRUNC(week, d) AS b, DATETRUNC(iso_week, d) AS c, DATETRUNC(hour, dt) AS d, DATETRUNC(quarter, d2) AS e FROM t WHERE id = 1
GO
-- => 2024-02-01|2024-02-25|2024-02-26|2024-01-02 03:00:00|2023-10-01 00:00:00
CREATE VIEW date_buckets AS
SELECT DATE_BUCKET(day, 7, d) AS a, DATE_BUCKET(minute, 15, d2) AS b, DATE_BUCKET(month, 3, d) AS c, DATE_BUCKET(day, 10, d, CAST('20240305' AS date)) AS d FROM t WHERE id = 1
GO
-- => 2024-02-26|2023-12-31 23:45:00|2024-01-01|2024-02-24
CREATE VIEW ends_of_months AS SELECT EOMONTH(dt) AS a, EOMONTH(d, 12) AS b, DATEADD(day, 1, EOMONTH(d, -1)) AS c FROM t
GO
-- => 2024-01-31|2025-02-28|2024-02-01
-- => 2021-11-30|2024-01-31|2023-01-01
-- => NULL|NULL|NULL
CREATE VIEW from_parts AS
SELECT DATEFROMPARTS(YEAR(d), MONTH(d), 1) AS a, DATETIMEFROMPARTS(2024, id, 2, 3, 4, 5, 6) AS b, TIMEFROMPARTS(id, 2, 3, 5, 1) AS c,
  DATEFROMPARTS(k / 10000, k / 100 % 100, k % 100) AS d FROM t WHERE id = 1
GO
-- => 2024-02-01|2024-01-02 03:04:05.007|01:02:03.5|2024-03-15
CREATE VIEW datetime_adds_days AS SELECT dt + 1 AS a, dt - 0.5 AS b, dt + '01:30' AS c, CAST(dt - CAST('20211120' AS datetime) AS int) AS d FROM t WHERE id = 2
GO
-- => 2021-11-29 15:00:00|2021-11-28 03:00:00|2021-11-28 16:30:00|9
CREATE VIEW datetime_as_a_number AS SELECT CAST(FLOOR(CAST(dt AS float)) AS datetime) AS a, CAST(dt AS float) AS b, CAST(id AS datetime) AS c FROM t WHERE id = 2
GO
-- => 2021-11-28 00:00:00|44526.625|1900-01-03 00:00:00
CREATE VIEW casts_round_times AS
SELECT CAST(d2 AS date) AS a, CAST(d2 AS datetime) AS b, CAST(d2 AS datetime2(2)) AS c, CAST(dt AS smalldatetime) AS d, CAST(dt AS time(0)) AS e, CAST(d AS datetime) + CAST(tm AS datetime) AS f
FROM t WHERE id = 1
GO
-- => 2023-12-31|2024-01-01 00:00:00|2024-01-01 00:00:00|2024-01-02 03:04:00|03:04:05|2024-02-29 13:05:09.12
CREATE VIEW styles_of_dates AS
SELECT CONVERT(varchar, dt, 23) AS a, CONVERT(varchar, dt, 101) AS b, CONVERT(varchar, dt, 103) AS c, CONVERT(char(8), dt, 112) AS d,
  CONVERT(varchar, dt, 104) AS e, CONVERT(varchar, dt, 106) AS f, CONVERT(varchar, dt, 107) AS g, CONVERT(varchar, dt, 11) AS h FROM t WHERE id <> 2
GO
-- => 2024-01-02|01/02/2024|02/01/2024|20240102|02.01.2024|02 Jan 2024|Jan 02, 2024|24/01/02
-- => NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL
CREATE VIEW styles_of_times AS
SELECT CONVERT(varchar, dt, 108) AS a, CONVERT(varchar, dt, 120) AS b, CONVERT(varchar, dt, 121) AS c, CONVERT(varchar, dt, 126) AS d, CONVERT(varchar, dt, 114) AS e FROM t WHERE id < 3
GO
-- => 03:04:05|2024-01-02 03:04:05|2024-01-02 03:04:05.007|2024-01-02T03:04:05.007|03:04:05:007
-- => 15:00:00|2021-11-28 15:00:00|2021-11-28 15:00:00.000|2021-11-28T15:00:00|15:00:00:000
CREATE VIEW default_styles AS
SELECT CAST(dt AS varchar) AS a, CAST(d AS varchar) AS b, CAST(d2 AS varchar) AS c, CAST(tm AS varchar) AS d, CONVERT(varchar, dt, 109) AS e FROM t WHERE id < 3
GO
-- => Jan  2 2024  3:04AM|2024-02-29|2023-12-31 23:59:59.999999|13:05:09.120|Jan  2 2024  3:04:05:007AM
-- => Nov 28 2021  3:00PM|2023-01-01|2024-01-01 00:00:00.000000|00:00:00.000|Nov 28 2021  3:00:00:000PM
CREATE VIEW short_targets_cut_styles AS
SELECT CONVERT(char(7), dt, 120) AS a, CONVERT(varchar(6), d, 112) AS b, CONVERT(varchar(5), tm, 108) AS c, CAST(CONVERT(char(8), dt, 112) AS int) AS d, CAST(dt AS varchar(11)) AS e
FROM t WHERE id = 1
GO
-- => 2024-01|202402|13:05|20240102|Jan  2 2024
CREATE VIEW text_read_by_its_style AS
SELECT CONVERT(datetime, iso, 120) AS a, CONVERT(date, packed, 112) AS b, CONVERT(date, british, 103) AS c, CONVERT(date, us, 101) AS d, CONVERT(datetime, iso, 103) AS e, CONVERT(datetime, '2024-03-04', 103) AS f FROM raw
GO
-- => 2024-03-04 05:06:07|2024-03-04|2024-03-04|2024-03-04|2024-04-03 05:06:07|2024-04-03 00:00:00
CREATE VIEW text_that_may_be_no_date AS SELECT TRY_CONVERT(date, us, 101) AS a, TRY_CONVERT(date, us + 'x', 101) AS b FROM raw
GO
-- status: review other texts may give NULL
-- => 2024-03-04|NULL
CREATE VIEW date_keys AS SELECT CONVERT(date, CONVERT(char(8), k)) AS a, CAST(CONVERT(varchar(10), dt, 120) AS datetime) AS b, CONVERT(datetime, CONVERT(varchar(10), dt, 101)) AS c FROM t WHERE id = 1
GO
-- => 2024-03-15|2024-01-02 00:00:00|2024-01-02 00:00:00
CREATE VIEW text_without_a_style AS SELECT CAST(us AS date) AS a FROM raw
GO
-- status: review give CONVERT a style
-- => 2024-03-04
CREATE VIEW literals_of_dates AS
SELECT CAST('1/2/49' AS date) AS a, CAST('Mar 4 1950 1:02PM' AS datetime) AS b, CAST('2024-01-01T23:59:59.999' AS datetime) AS c, CAST('' AS date) AS d, CONVERT(date, '1/2/2024', 103) AS e
GO
-- => 2049-01-02|1950-03-04 13:02:00|2024-01-02 00:00:00|1900-01-01|2024-02-01
CREATE VIEW literals_take_the_columns_type AS
SELECT id, IIF(d = '2024-02-29 18:00', 1, 0) AS a, IIF(sd = '2024-03-10 14:29:45', 1, 0) AS b, IIF(dt BETWEEN '20211101' AND '20211128', 1, 0) AS c, IIF(d2 >= d, 1, 0) AS d, IIF(tm > '12:00', 1, 0) AS e
FROM t WHERE id < 3
GO
-- => 1|1|1|0|0|1
-- => 2|0|0|0|1|0
CREATE VIEW missing_dates AS SELECT ISNULL(d, '99991231') AS a, COALESCE(d, dt, '1900-01-01') AS b, ISNULL(dt, 0) AS c FROM t WHERE id > 1
GO
-- => 2023-01-01|2023-01-01 00:00:00|2021-11-28 15:00:00
-- => 9999-12-31|1900-01-01 00:00:00|1900-01-01 00:00:00
CREATE VIEW formatted_dates AS
SELECT FORMAT(dt, 'yyyy-MM') AS a, FORMAT(dt, 'MMMM d, yyyy') AS b, FORMAT(dt, 'ddd HH:mm:ss.fff') AS c, FORMAT(d, 'd', 'en-US') AS d, FORMAT(dt, 'h:mm tt') AS e, FORMAT(d, N'yyyy年MM月') AS f
FROM t WHERE id = 1
GO
-- => 2024-01|January 2, 2024|Tue 03:04:05.007|2/29/2024|3:04 AM|2024年02月
CREATE VIEW formatted_in_another_culture AS SELECT FORMAT(dt, 'D', 'de-DE') AS a FROM t
GO
-- status: manual cultures
CREATE VIEW age_in_years AS
SELECT DATEDIFF(year, d, '20250228') - CASE WHEN DATEADD(year, DATEDIFF(year, d, '20250228'), d) > '20250228' THEN 1 ELSE 0 END AS a FROM t WHERE id < 3
GO
-- => 1
-- => 2
CREATE VIEW before_now AS SELECT id FROM t WHERE dt < GETDATE() - 1 AND d <= CAST(SYSDATETIME() AS date) AND d2 < DATEADD(day, -1, GETUTCDATE())
GO
-- => 1
-- => 2
CREATE VIEW local_time_of_an_instant AS
SELECT CAST(o AT TIME ZONE 'China Standard Time' AS datetime2(0)) AS a, CAST(dt AT TIME ZONE 'UTC' AT TIME ZONE 'Eastern Standard Time' AS date) AS b, DATEDIFF(hour, '2024-06-02 00:00 +00:00', o) AS c
FROM instant, t WHERE id = 1
GO
-- => 2024-06-02 12:30:00|2024-01-01|4
CREATE VIEW lost_offset AS SELECT CAST(o AS date) AS a FROM instant
GO
-- status: review keeps no offset
