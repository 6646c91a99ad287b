SELECT
    f.PropertyObjectId AS PropertyObjectId,
    f.Version AS Version,
    f.FactId AS FactId,
    f.ChangedAt AS ChangedAt,
    f.OldPrice AS OldPrice,
    f.NewPrice AS NewPrice,
    f.PricePerMeter AS PricePerMeter,
    f.CurrencyId AS CurrencyId,
    f.CurrencyIsoCode AS CurrencyIsoCode,
    f.CurrencyName AS CurrencyName,
    f.CurrencySign AS CurrencySign,
    f.Source AS Source,
    multiIf(f.Earliest.1 > 0, f.Earliest.1, f.Positive.1 > 0, f.Positive.1, NULL) AS FirstPrice,
    if(if(f.Earliest.1 > 0, f.Earliest.2 = f.CurrencyId,
          f.Positive.2 = f.CurrencyId AND f.Version >= f.Positive.3),
       round(toFloat64(f.NewPrice - FirstPrice) * 100 / toFloat64(FirstPrice), 2),
       NULL) AS GrowthPercent,
    coalesce(f.AreaTotal, f.ObjectArea) AS TotalArea,
    f.TenantId AS DeveloperId, d.Name AS DeveloperName,
    f.ProjectId AS ProjectId, p.Name AS ProjectName,
    f.InBuilding AS BuildingId, b.Name AS BuildingName,
    f.InLayoutGroup AS LayoutGroupId, g.Name AS LayoutGroupName,
    f.InLayout AS LayoutId, l.Name AS LayoutName
FROM (
    SELECT
        *,
        coalesce(BuildingId, ObjectBuildingId) AS InBuilding,
        coalesce(LayoutGroupId, ObjectLayoutGroupId) AS InLayoutGroup,
        coalesce(LayoutId, ObjectLayoutId) AS InLayout,
        -- The price before the first event, and the first price above zero that an event sets.
        argMin((ifNull(OldPrice, 0), CurrencyId), Version) OVER object AS Earliest,
        argMinIf((NewPrice, CurrencyId, Version), Version, NewPrice > 0) OVER object AS Positive
    FROM $_points
    WINDOW object AS (PARTITION BY PropertyObjectId)
) AS f
LEFT JOIN $dim_developer AS d ON d.Id = f.TenantId
LEFT JOIN $dim_project AS p ON p.Id = f.ProjectId
LEFT JOIN $dim_building AS b ON b.Id = f.InBuilding
LEFT JOIN $dim_layout_group AS g ON g.Id = f.InLayoutGroup
LEFT JOIN $dim_layout AS l ON l.Id = f.InLayout
