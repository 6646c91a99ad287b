SELECT
    Kind, PropertyObjectId, Version,
    if(Kind = 'other-tenant', Owner, Tenant) AS DeveloperId,
    LastArrival AS LoggedAt
FROM (
    SELECT
        *,
        lagInFrame(toNullable(First.2)) OVER object AS PreviousPrice,
        lagInFrame(toNullable(First.3)) OVER object AS PreviousCurrency
    FROM (
        SELECT
            PropertyObjectId, Version, IsForeign,
            any(TenantId) AS Tenant,
            any(ObjectTenant) AS Owner,
            max(KafkaTime) AS LastArrival,
            argMin((OldPrice, NewPrice, CurrencyId), (KafkaTime, KafkaOffset, FactId)) AS First,
            min(Content) != max(Content) AS Differ
        FROM (
            SELECT
                f.*, o.DeveloperId AS ObjectTenant,
                ifNull(o.DeveloperId != f.TenantId, false) AS IsForeign,
                cityHash64(ifNull(f.OldPrice, -1), f.NewPrice, f.PricePerMeter, f.CurrencyId, f.ChangedAt) AS Content
            FROM $facts AS f
            LEFT JOIN $objects AS o ON o.Id = f.PropertyObjectId
        )
        GROUP BY PropertyObjectId, Version, IsForeign
    )
    WINDOW object AS (PARTITION BY PropertyObjectId, IsForeign ORDER BY Version ROWS 1 PRECEDING)
)
ARRAY JOIN arrayFilter(kind -> kind != '', if(IsForeign, ['other-tenant'], [
    if(Differ, 'conflict', ''),
    if(ifNull(First.1 != PreviousPrice, false), 'broken-chain', ''),
    if(ifNull(First.3 != PreviousCurrency, false), 'currency-changed', '')
])) AS Kind
