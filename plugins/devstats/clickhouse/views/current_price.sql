-- The highest Version that has a price. An event wins a tie with a snapshot.
SELECT
    PropertyObjectId,
    assumeNotNull(Best.1) AS Price,
    coalesce(Best.2, if(Event.1 = Best.1, Event.2, NULL)) AS PricePerMeter,
    Best.3 AS Version,
    coalesce(Best.4, Event.4) AS CurrencyId,
    if(Event.4 = CurrencyId, Event.5, NULL) AS CurrencyIsoCode,
    Tenant AS DeveloperId
FROM (
    SELECT
        PropertyObjectId,
        argMinIf(Offer, Rank, Offer.1 IS NOT NULL) AS Best,
        argMinIf(Offer, Rank, NOT IsSnapshot) AS Event,
        any(TenantId) AS Tenant
    FROM (
        SELECT
            PropertyObjectId, toNullable(TenantId) AS TenantId, false AS IsGone, false AS IsSnapshot,
            (toNullable(NewPrice), toNullable(PricePerMeter), Version, toNullable(CurrencyId),
             toNullable(CAST(CurrencyIsoCode, 'String'))) AS Offer,
            (-Version, false, KafkaTime, KafkaOffset, FactId) AS Rank
        FROM $_own_facts
        UNION ALL
        SELECT
            Id, DeveloperId, IsGone, true,
            (Price, PricePerMeter, SourceVersion, CurrencyId, CAST(NULL, 'Nullable(String)')),
            (-SourceVersion, true, UpsertedAt, toInt64(0), Id)
        FROM $_marked_objects
    )
    GROUP BY PropertyObjectId
    HAVING Best.1 IS NOT NULL AND NOT max(IsGone)
)
