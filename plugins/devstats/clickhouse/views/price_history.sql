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
    multiIf(s.Earliest.1 > 0, s.Earliest.1, s.Positive.1 > 0, s.Positive.1, NULL) AS FirstPrice,
    if(if(s.Earliest.1 > 0, s.Earliest.2 = f.CurrencyId,
          s.Positive.2 = f.CurrencyId AND f.Version >= s.Positive.3),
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
        coalesce(LayoutId, ObjectLayoutId) AS InLayout
    FROM $_points
) AS f
-- The price before the first event, and the first price above zero that an event sets. It is a
-- join because a filter on the object would not pass through a window.
LEFT JOIN (
    SELECT
        PropertyObjectId,
        argMin((ifNull(OldPrice, 0), CurrencyId), Version) AS Earliest,
        argMinIf((NewPrice, CurrencyId, Version), Version, NewPrice > 0) AS Positive
    FROM $_points
    GROUP BY PropertyObjectId
) AS s ON s.PropertyObjectId = f.PropertyObjectId
LEFT JOIN $dim_developer AS d ON d.Id = f.TenantId
LEFT JOIN $dim_project AS p ON p.Id = f.ProjectId
LEFT JOIN $dim_building AS b ON b.Id = f.InBuilding
LEFT JOIN $dim_layout_group AS g ON g.Id = f.InLayoutGroup
LEFT JOIN $dim_layout AS l ON l.Id = f.InLayout
