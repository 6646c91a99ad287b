SELECT
    o.Id AS PropertyObjectId,
    $parents,
    o.Status AS Status,
    o.TotalArea AS TotalArea,
    o.Number AS Number,
    o.Floor AS Floor,
    o.IsGone AS IsRemoved
FROM $_marked_objects AS o
$parent_joins
