-- Questions to ask after plans/warehouse.sql, from the cheapest to the most exact. None changes anything.
--
--   redferry run plans/reconciliation.sql

SELECT * FROM reconcile('dbo.*', 'counts');
SELECT * FROM reconcile('dbo.*');

-- The rows that differ, with their columns.
SELECT * FROM diff('dbo.dim_product');

-- Facts whose hospital has not arrived.
SELECT count(*) AS orphans
FROM target.dw.fact_prescription LEFT ANTI JOIN target.dw.dim_hospital USING (hospital_id);

COMPARE quantity_by_month
  (SELECT date_trunc('month', biz_date), sum(qty) FROM source.dbo.fact_prescription GROUP BY 1)
WITH
  (SELECT date_trunc('month', biz_date), sum(qty) FROM target.dw.fact_prescription GROUP BY 1);
