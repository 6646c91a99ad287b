SELECT
    assumeNotNull(GroupId) AS $group,
    LastDate AS Day,
    Count AS Objects,
    if(IsMixed, NULL, Lowest) AS LowestPrice,
    if(IsMixed, NULL, Highest) AS HighestPrice,
    if(IsMixed OR Measured = 0, NULL,
       toDecimal64(round(divideDecimal(PerMeterSum, toDecimal64(greatest(Measured, 1), 0), 4), 2), 2)
    ) AS MeanPerMeter,
    if(WasMixed, NULL, round((exp(LogGrowth) - 1) * 100, 2) + 0) AS GrowthPercent,
    if(IsMixed, NULL, LowestCurrency) AS CurrencyId,
    if(IsMixed, NULL, IsoCode) AS CurrencyIsoCode,
    AnyDeveloper AS $tenant
FROM (
    -- The days are chained.
    SELECT
        *,
        sum(if(OldSum > 0, log(toFloat64(NewSum) / toFloat64(OldSum)), 0)) OVER days AS LogGrowth,
        max(IsMixed OR Switched) OVER days AS WasMixed
    FROM (
        -- Each price counts on every day from its own until the object's next.
        SELECT
            GroupId, OnDay,
            max(Date) AS LastDate,
            count() AS Count,
            min(Amount) AS Lowest,
            max(Amount) AS Highest,
            ifNull(sum(PerMeter), 0) AS PerMeterSum,
            count(PerMeter) AS Measured,
            -- Zero is no price, so a move to it or from it is no step.
            sumIf(Amount, if(OnDay = FromDay, Before, Amount) > 0) AS NewSum,
            sumIf(if(OnDay = FromDay, Before, Amount), Amount > 0) AS OldSum,
            min(Currency) AS LowestCurrency,
            ifNull(LowestCurrency != max(Currency), false) AS IsMixed,
            max(OnDay = FromDay AND Switches) AS Switched,
            anyIf(Held.4, OnDay = FromDay) AS IsoCode,
            anyIf(Developer, OnDay = FromDay) AS AnyDeveloper
        FROM (
            SELECT
                *,
                assumeNotNull(Held.1) AS Amount, Held.2 AS PerMeter, Held.3 AS Currency,
                lagInFrame(Amount) OVER object AS Before,
                ifNull(lagInFrame(Currency) OVER object != Currency, false) AS Switches,
                leadInFrame(FromDay, 1, DayCount + 1) OVER object AS UntilDay
            FROM (
                SELECT *, max(FromDay) OVER (PARTITION BY GroupId) AS DayCount
                FROM (
                    SELECT *, toInt64(dense_rank() OVER (PARTITION BY GroupId ORDER BY Date)) AS FromDay
                    FROM $_daily_steps
                )
            )
            WINDOW object AS (
                PARTITION BY GroupId, PropertyObjectId ORDER BY Date
                ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING
            )
        )
        ARRAY JOIN range(FromDay, UntilDay) AS OnDay
        GROUP BY GroupId, OnDay
    )
    WINDOW days AS (PARTITION BY GroupId ORDER BY OnDay)
)
WHERE LastDate > toDate32('1900-01-01')
