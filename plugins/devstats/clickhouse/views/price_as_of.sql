SELECT
    PropertyObjectId,
    assumeNotNull(Held.1) AS Price,
    Held.2 AS PricePerMeter,
    Held.3 AS CurrencyId,
    Held.4 AS CurrencyIsoCode,
    DeveloperId, ProjectId, BuildingId, LayoutGroupId, LayoutId
FROM (
    SELECT
        PropertyObjectId,
        argMaxIf((StepPrice, StepPerMeter, StepCurrencyId, StepIsoCode), Rank,
            ifNull(Since <= {at:DateTime64(6, 'UTC')}, true)) AS Held,
        argMax(InDeveloperId, Rank) AS DeveloperId,
        argMax(InProjectId, Rank) AS ProjectId,
        argMax(InBuildingId, Rank) AS BuildingId,
        argMax(InLayoutGroupId, Rank) AS LayoutGroupId,
        argMax(InLayoutId, Rank) AS LayoutId
    FROM $_steps
    GROUP BY PropertyObjectId
)
WHERE Held.1 IS NOT NULL
