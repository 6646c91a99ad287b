"""When the oldest record that a group has not read was published."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime

from confluent_kafka import TopicPartition

from devstats.errors import Transient
from devstats.kafka.client_config import REQUEST_SECONDS
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.polling import POLL_RECORDS, poll
from devstats.kafka.range_reader import POLL_SECONDS, bounded_consumer


def oldest_unread(
    cluster: Cluster, group: str, topic: Topic, offsets: Mapping[int, int]
) -> datetime | None:
    """None if only transaction markers follow `offsets`."""
    if not offsets:
        return None
    waiting, timestamps = set(offsets), []
    deadline = time.monotonic() + REQUEST_SECONDS + cluster.patience.seconds
    with bounded_consumer(cluster, group) as consumer:
        consumer.assign([TopicPartition(topic.name, *at) for at in offsets.items()])
        while waiting:
            if time.monotonic() > deadline:
                raise Transient(f"Kafka sends nothing of topic {topic.name}.")
            polled = poll(cluster.config, consumer, POLL_RECORDS, POLL_SECONDS)
            firsts = {record.partition(): record for record in reversed(polled.records)}
            timestamps += [firsts[p].timestamp()[1] for p in waiting.intersection(firsts)]
            answered = waiting.intersection(polled.positions)
            consumer.incremental_unassign([TopicPartition(topic.name, p) for p in answered])
            waiting -= answered
    now = time.time()
    known = [min(milliseconds / 1000, now) for milliseconds in timestamps if milliseconds >= 0]
    return datetime.fromtimestamp(min(known), UTC) if known else None
