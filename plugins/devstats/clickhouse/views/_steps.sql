-- What each object has stood at. At any time, of its steps that have begun, the one with the
-- highest Rank holds: the latest event, else the price before the first event, else the snapshot.
SELECT
    PropertyObjectId,
    Step.1 AS Rank,
    Step.2 AS Since,
    Step.3 AS StepPrice,
    Step.4 AS StepPerMeter,
    toNullable(CurrencyId) AS StepCurrencyId,
    toNullable(CAST(CurrencyIsoCode, 'String')) AS StepIsoCode,
    toNullable(TenantId) AS InDeveloperId,
    toNullable(coalesce(ObjectProjectId, ProjectId)) AS InProjectId,
    coalesce(ObjectBuildingId, BuildingId) AS InBuildingId,
    coalesce(ObjectLayoutGroupId, LayoutGroupId) AS InLayoutGroupId,
    coalesce(ObjectLayoutId, LayoutId) AS InLayoutId
FROM $_points
ARRAY JOIN [
    ((2, Version), toNullable(ChangedAt), toNullable(NewPrice), toNullable(PricePerMeter)),
    ((1, -Version), NULL, OldPrice, coalesce(OldPricePerMeter, if(NewPrice = 0, NULL,
        accurateCastOrNull(round(divideDecimal(
            toDecimal128(PricePerMeter, 2) * ifNull(OldPrice, 0), greatest(NewPrice, toDecimal64('0.01', 2)), 4), 2),
        'Decimal(14, 2)'))))
] AS Step
UNION ALL
SELECT
    Id, (0, toInt64(0)), NULL, Price, PricePerMeter, CurrencyId, NULL,
    DeveloperId, ProjectId, BuildingId, LayoutGroupId, LayoutId
FROM $objects
