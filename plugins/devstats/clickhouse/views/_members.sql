-- The objects that a snapshot or an event has ever put in one place. A query names this part
-- several times, and the server works out a scalar subquery only once.
SELECT arrayJoin((
    SELECT groupUniqArray(Id) FROM (
        SELECT Id FROM $all_objects WHERE $group = {id:UUID}
        UNION ALL
        SELECT PropertyObjectId FROM $all_facts WHERE $group = {id:UUID}
    )
))
