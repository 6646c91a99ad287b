-- Each object's price at the end of each day on which it changed. The price that it had before
-- any event is dated 1900.
SELECT * FROM (
    SELECT
        PropertyObjectId, Date, Held,
        Top = max(Top) OVER (PARTITION BY PropertyObjectId ORDER BY Date) AS Holds,
        argMax(DayGroup, Top) OVER (PARTITION BY PropertyObjectId) AS GroupId,
        argMax(DayDeveloper, Top) OVER (PARTITION BY PropertyObjectId) AS Developer
    FROM (
        SELECT
            PropertyObjectId,
            ifNull(toDate32(Since, $time_zone), toDate32('1900-01-01')) AS Date,
            max(Rank) AS Top,
            argMax((StepPrice, StepPerMeter, StepCurrencyId, StepIsoCode), Rank) AS Held,
            argMax(In$group, Rank) AS DayGroup,
            argMax(InDeveloperId, Rank) AS DayDeveloper
        FROM $_steps
        GROUP BY PropertyObjectId, Date
    )
)
WHERE Holds AND Held.1 IS NOT NULL AND GroupId IS NOT NULL
