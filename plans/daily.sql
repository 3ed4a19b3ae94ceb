-- The daily round after plans/warehouse.sql: each wave catches up with the source, and is then read again.
--
--   redferry run plans/daily.sql --set SOURCE=today.bacpac

SET redferry.source = '${SOURCE}';
SET redferry.keep_generations = 2;

SYNC WAVE dimensions;
SYNC WAVE facts;
SYNC WAVE rest;
VERIFY;

SELECT max(biz_date) AS newest_day, count(*) AS prescriptions FROM target.dw.fact_prescription;
