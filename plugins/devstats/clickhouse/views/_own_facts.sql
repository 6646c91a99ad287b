-- The facts that can move a price: those of the object's own tenant.
SELECT
    f.*,
    o.ProjectId AS ObjectProjectId,
    o.BuildingId AS ObjectBuildingId,
    o.LayoutGroupId AS ObjectLayoutGroupId,
    o.LayoutId AS ObjectLayoutId,
    o.TotalArea AS ObjectArea
FROM $facts_with_repeats AS f
LEFT JOIN $objects AS o ON o.Id = f.PropertyObjectId
WHERE ifNull(o.DeveloperId = f.TenantId, true)
