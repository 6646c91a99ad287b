SELECT Id FROM $all_objects WHERE $group = {id:UUID}
UNION ALL
SELECT PropertyObjectId FROM $facts_with_repeats WHERE $group = {id:UUID}
