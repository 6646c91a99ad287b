-- The first event of each object and Version.
SELECT * FROM $_own_facts
ORDER BY PropertyObjectId, Version, KafkaTime, KafkaOffset, FactId
LIMIT 1 BY PropertyObjectId, Version
