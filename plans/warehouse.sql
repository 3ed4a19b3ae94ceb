-- A whole warehouse, in waves. Each wave is published together, or not at all.
--
--   redferry run plans/warehouse.sql --set SOURCE=pharma.bacpac --set TARGET=warehouse
--
-- With `redferry cutover` in place of `run`, it is one round of the dual run.

SET redferry.source = '${SOURCE}';
SET redferry.target = '${TARGET}';

-- Small tables are copied to every node.
MIGRATE source.dbo.dim_* WAVE dimensions INTO target.dw DISTSTYLE ALL;

-- Sorting on the way spares Redshift most of its VACUUM.
MIGRATE source.dbo.fact_prescription WAVE facts INTO target.dw
  DISTKEY (hospital_id) SORTKEY (biz_date)
  SORT BY (biz_date);

-- Whatever is left, and whatever the source gains later.
MIGRATE source.dbo.* EXCEPT (tmp_*) WAVE rest INTO target.dw;

VERIFY target.dw.*;

COMPARE quantity_by_province
  (SELECT province, count(*), sum(qty)
   FROM source.dbo.fact_prescription JOIN source.dbo.dim_hospital USING (hospital_id) GROUP BY province)
WITH
  (SELECT province, count(*), sum(qty)
   FROM target.dw.fact_prescription JOIN target.dw.dim_hospital USING (hospital_id) GROUP BY province);
