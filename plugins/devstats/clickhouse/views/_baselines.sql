-- What each object's growth is measured from: the price before its first event, and the first
-- price above zero that an event sets.
SELECT
    PropertyObjectId,
    argMin((ifNull(OldPrice, 0), CurrencyId), Version) AS Earliest,
    argMinIf((NewPrice, CurrencyId, Version), Version, NewPrice > 0) AS Positive,
    multiIf(Earliest.1 > 0, Earliest.1, Positive.1 > 0, Positive.1, NULL) AS Baseline,
    argMaxIf((toNullable(NewPrice), CurrencyId, Version), Version, $by_then) AS Latest
FROM $_points
GROUP BY PropertyObjectId
