SELECT PropertyObjectId, $_growth AS GrowthPercent
FROM (SELECT *, Latest.1 AS NewPrice, Latest.2 AS CurrencyId, Latest.3 AS Version FROM $_baselines)
