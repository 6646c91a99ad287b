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
    s.Baseline AS FirstPrice,
    $_growth AS GrowthPercent,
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
-- It is a join because a filter on the object would not pass through a window.
LEFT JOIN $_baselines AS s ON s.PropertyObjectId = f.PropertyObjectId
LEFT JOIN $dim_developer AS d ON d.Id = f.TenantId
LEFT JOIN $dim_project AS p ON p.Id = f.ProjectId
LEFT JOIN $dim_building AS b ON b.Id = f.InBuilding
LEFT JOIN $dim_layout_group AS g ON g.Id = f.InLayoutGroup
LEFT JOIN $dim_layout AS l ON l.Id = f.InLayout
