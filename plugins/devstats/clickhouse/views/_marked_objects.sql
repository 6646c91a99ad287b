-- Kafka times are whole milliseconds.
SELECT
    o.*,
    toBool(ifNull(o.IsRemoved, false)
        OR ifNull(r.RemovedAt >= toStartOfMillisecond(o.UpsertedAt), false)) AS IsGone
FROM $objects AS o
LEFT JOIN (
    SELECT Id AS RemovedId, toNullable(max(RemovedAt)) AS RemovedAt FROM $db.removals
    WHERE Stream = 'PropertyObject' GROUP BY Id
) AS r ON r.RemovedId = o.Id
