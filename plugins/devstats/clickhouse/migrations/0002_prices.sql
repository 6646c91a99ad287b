CREATE TABLE IF NOT EXISTS $db.fact_property_object_price_history $on_cluster (
    FactId UUID,
    SourceEventId String,
    PropertyObjectId UUID,
    TenantId UUID,
    ProjectId UUID,
    OldPrice Nullable(Decimal(14, 2)),
    NewPrice Decimal(14, 2),
    CurrencyId Int16,
    CurrencyIsoCode LowCardinality(String),
    CurrencyName LowCardinality(Nullable(String)),
    CurrencySign LowCardinality(Nullable(String)),
    PricePerMeter Decimal(14, 2),
    ChangedAt DateTime64(6, 'UTC'),
    Source LowCardinality(String),
    Version Int64,
    DeveloperId Nullable(UUID),
    BuildingId Nullable(UUID),
    LayoutGroupId Nullable(UUID),
    LayoutId Nullable(UUID),
    AreaTotal Nullable(Decimal(18, 4)),
    OldPricePerMeter Nullable(Decimal(14, 2))
) ENGINE = ${replicated}ReplacingMergeTree ORDER BY (PropertyObjectId, Version, FactId)
SETTINGS $durable_bulk $ours;

-- Only nullable columns are taken from the right of a join, so a miss is NULL and never zero.
CREATE OR REPLACE VIEW $db.property_object_hierarchy $on_cluster AS (
SELECT
    o.Id AS PropertyObjectId,
    o.DeveloperId AS DeveloperId, d.Name AS DeveloperName,
    o.ProjectId AS ProjectId, p.Name AS ProjectName,
    o.BuildingId AS BuildingId, b.Name AS BuildingName,
    o.LayoutGroupId AS LayoutGroupId, g.Name AS LayoutGroupName,
    o.LayoutId AS LayoutId, l.Name AS LayoutName,
    o.Status AS Status,
    o.TotalArea AS TotalArea
FROM $db.dim_property_object AS o FINAL
LEFT JOIN $db.dim_developer AS d FINAL ON d.Id = o.DeveloperId
LEFT JOIN $db.dim_project AS p FINAL ON p.Id = o.ProjectId
LEFT JOIN $db.dim_building AS b FINAL ON b.Id = o.BuildingId
LEFT JOIN $db.dim_layout_group AS g FINAL ON g.Id = o.LayoutGroupId
LEFT JOIN $db.dim_layout AS l FINAL ON l.Id = o.LayoutId
) $ours;

-- A resend under a new message id is a second fact but the same point: the lowest FactId stands.
CREATE OR REPLACE VIEW $db.price_history $on_cluster AS (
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
    first.Price AS FirstPrice,
    if(f.Version >= first.Since,
       round(toFloat64(f.NewPrice - first.Price) * 100 / toFloat64(first.Price), 2),
       NULL) AS GrowthPercent,
    coalesce(f.AreaTotal, o.TotalArea) AS TotalArea,
    coalesce(f.DeveloperId, f.TenantId) AS DeveloperId, d.Name AS DeveloperName,
    f.ProjectId AS ProjectId, p.Name AS ProjectName,
    coalesce(f.BuildingId, o.BuildingId) AS BuildingId, b.Name AS BuildingName,
    coalesce(f.LayoutGroupId, o.LayoutGroupId) AS LayoutGroupId, g.Name AS LayoutGroupName,
    coalesce(f.LayoutId, o.LayoutId) AS LayoutId, l.Name AS LayoutName
FROM (
    SELECT * FROM $db.fact_property_object_price_history FINAL
    ORDER BY PropertyObjectId, Version, FactId
    LIMIT 1 BY PropertyObjectId, Version
) AS f
LEFT JOIN (
    SELECT
        PropertyObjectId,
        toNullable(argMin(NewPrice, (Version, FactId))) AS Price,
        toNullable(min(Version)) AS Since
    FROM $db.fact_property_object_price_history FINAL
    WHERE NewPrice > 0
    GROUP BY PropertyObjectId
) AS first ON first.PropertyObjectId = f.PropertyObjectId
LEFT JOIN $db.dim_property_object AS o FINAL ON o.Id = f.PropertyObjectId
LEFT JOIN $db.dim_developer AS d FINAL ON d.Id = coalesce(f.DeveloperId, f.TenantId)
LEFT JOIN $db.dim_project AS p FINAL ON p.Id = f.ProjectId
LEFT JOIN $db.dim_building AS b FINAL ON b.Id = coalesce(f.BuildingId, o.BuildingId)
LEFT JOIN $db.dim_layout_group AS g FINAL ON g.Id = coalesce(f.LayoutGroupId, o.LayoutGroupId)
LEFT JOIN $db.dim_layout AS l FINAL ON l.Id = coalesce(f.LayoutId, o.LayoutId)
) $ours;

-- The highest Version that has a price. An event wins a tie with a snapshot.
CREATE OR REPLACE VIEW $db.current_price $on_cluster AS (
SELECT PropertyObjectId, Best.1 AS Price, Best.2 AS PricePerMeter, Best.3 AS Version
FROM (
    SELECT
        PropertyObjectId,
        argMin((Amount, PerMeter, AtVersion), (-AtVersion, IsSnapshot, FactId)) AS Best
    FROM (
        SELECT
            PropertyObjectId, NewPrice AS Amount, toNullable(PricePerMeter) AS PerMeter,
            Version AS AtVersion, 0 AS IsSnapshot, FactId
        FROM $db.fact_property_object_price_history FINAL
        UNION ALL
        SELECT Id, assumeNotNull(Price), PricePerMeter, SourceVersion, 1, Id
        FROM $db.dim_property_object FINAL
        WHERE Price IS NOT NULL
    )
    GROUP BY PropertyObjectId
)
) $ours;

CREATE OR REPLACE VIEW $db.dimension_gaps $on_cluster AS (
SELECT
    Dimension,
    assumeNotNull(Ref) AS Id,
    arraySort(groupUniqArray(Referrer)) AS ReferredBy,
    min(At) AS FirstReferredAt
FROM (
    SELECT 'PropertyObject' AS Dimension, PropertyObjectId AS Ref, 'fact_property_object_price_history' AS Referrer, ChangedAt AS At
    FROM $db.fact_property_object_price_history WHERE Ref NOT IN (SELECT Id FROM $db.dim_property_object)
    UNION ALL SELECT 'Developer', coalesce(DeveloperId, TenantId) AS Ref, 'fact_property_object_price_history', ChangedAt
    FROM $db.fact_property_object_price_history WHERE Ref NOT IN (SELECT Id FROM $db.dim_developer)
    UNION ALL SELECT 'Project', ProjectId AS Ref, 'fact_property_object_price_history', ChangedAt
    FROM $db.fact_property_object_price_history WHERE Ref NOT IN (SELECT Id FROM $db.dim_project)
    UNION ALL SELECT 'Building', BuildingId AS Ref, 'fact_property_object_price_history', ChangedAt
    FROM $db.fact_property_object_price_history WHERE Ref NOT IN (SELECT Id FROM $db.dim_building)
    UNION ALL SELECT 'LayoutGroup', LayoutGroupId AS Ref, 'fact_property_object_price_history', ChangedAt
    FROM $db.fact_property_object_price_history WHERE Ref NOT IN (SELECT Id FROM $db.dim_layout_group)
    UNION ALL SELECT 'Layout', LayoutId AS Ref, 'fact_property_object_price_history', ChangedAt
    FROM $db.fact_property_object_price_history WHERE Ref NOT IN (SELECT Id FROM $db.dim_layout)
    UNION ALL SELECT 'Developer', DeveloperId AS Ref, 'dim_property_object', UpsertedAt
    FROM $db.dim_property_object FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_developer)
    UNION ALL SELECT 'Project', ProjectId AS Ref, 'dim_property_object', UpsertedAt
    FROM $db.dim_property_object FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_project)
    UNION ALL SELECT 'Building', BuildingId AS Ref, 'dim_property_object', UpsertedAt
    FROM $db.dim_property_object FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_building)
    UNION ALL SELECT 'LayoutGroup', LayoutGroupId AS Ref, 'dim_property_object', UpsertedAt
    FROM $db.dim_property_object FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_layout_group)
    UNION ALL SELECT 'Layout', LayoutId AS Ref, 'dim_property_object', UpsertedAt
    FROM $db.dim_property_object FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_layout)
    UNION ALL SELECT 'Developer', DeveloperId AS Ref, 'dim_layout', UpsertedAt
    FROM $db.dim_layout FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_developer)
    UNION ALL SELECT 'Project', ProjectId AS Ref, 'dim_layout', UpsertedAt
    FROM $db.dim_layout FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_project)
    UNION ALL SELECT 'LayoutGroup', LayoutGroupId AS Ref, 'dim_layout', UpsertedAt
    FROM $db.dim_layout FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_layout_group)
    UNION ALL SELECT 'Developer', DeveloperId AS Ref, 'dim_layout_group', UpsertedAt
    FROM $db.dim_layout_group FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_developer)
    UNION ALL SELECT 'Project', ProjectId AS Ref, 'dim_layout_group', UpsertedAt
    FROM $db.dim_layout_group FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_project)
    UNION ALL SELECT 'Developer', DeveloperId AS Ref, 'dim_building', UpsertedAt
    FROM $db.dim_building FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_developer)
    UNION ALL SELECT 'Project', ProjectId AS Ref, 'dim_building', UpsertedAt
    FROM $db.dim_building FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_project)
    UNION ALL SELECT 'Developer', DeveloperId AS Ref, 'dim_project', UpsertedAt
    FROM $db.dim_project FINAL WHERE Ref NOT IN (SELECT Id FROM $db.dim_developer)
)
WHERE Ref IS NOT NULL
GROUP BY Dimension, Id
) $ours;
