-- A filtered and masked table for analysts. The real ids never reach the stage or the target, now or in a later sync.
--
--   redferry run plans/masked.sql --set SOURCE=pharma.bacpac --set SINCE=2024-01-01

SET redferry.source = '${SOURCE}';

MIGRATE source.dbo.fact_prescription INTO target.research.prescription
  DISTKEY (product_id) SORTKEY (biz_date)
  COLUMNS (prescription VARCHAR(64), hospital VARCHAR(8))
AS
  SELECT encode(sha256(prescription_id), 'hex') AS prescription,
         left(hospital_id, 3) || '***' AS hospital,
         * EXCEPT (prescription_id, hospital_id, created_at)
  FROM source.dbo.fact_prescription
  WHERE biz_date >= '${SINCE}';

VERIFY target.research.*;

SELECT count(*) AS prescriptions, min(biz_date) AS first_day FROM target.research.prescription;
