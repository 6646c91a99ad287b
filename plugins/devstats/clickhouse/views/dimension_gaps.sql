SELECT
    Dimension,
    Missing AS Id,
    arraySort(groupUniqArray(Referrer)) AS ReferredBy,
    min(ReferredAt) AS FirstReferredAt
FROM (
$references
)
GROUP BY Dimension, Missing
