-- The objects whose facts have a gap or an anomaly.
SELECT ReferrerId AS Id FROM (
$fact_references
)
UNION ALL
SELECT PropertyObjectId FROM $price_anomalies
