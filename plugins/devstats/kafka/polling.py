"""One poll of a consumer, sorted into records, progress and trouble."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import filterfalse
from typing import cast

from confluent_kafka import Consumer, KafkaError, Message

from devstats.contracts.offsets import Marks
from devstats.contracts.records import Record
from devstats.kafka.client_config import ClientConfig

POLL_RECORDS = 1000
OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE}
# These skip nothing. Whether the topic is really gone is a question for the broker.
HARMLESS = {
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._UNKNOWN_TOPIC,
}

_partition = cast(Callable[[Record], int], Message.partition)


@dataclass
class Poll:
    records: list[Record]
    positions: dict[int, int]
    out_of_range: set[int]
    """Partitions that no longer hold the offset that was asked for."""

    def advance(self, marks: Marks) -> Marks:
        """Those of `marks` that this poll moves."""
        seen = Counter(map(_partition, self.records))
        return {
            partition: marks[partition].advanced(position, seen[partition])
            for partition, position in self.positions.items()
            if partition in marks and position > marks[partition].offset
        }


def poll(config: ClientConfig, consumer: Consumer, count: int, seconds: float) -> Poll:
    messages = consumer.consume(count, seconds)
    config.raise_if_refused()
    events = list(filter(Message.error, messages))
    records = cast(list[Record], list(filterfalse(Message.error, messages)) if events else messages)
    lasts = dict(zip(map(_partition, records), records, strict=True))
    result = Poll(records, {partition: r.offset() + 1 for partition, r in lasts.items()}, set())
    for event in events:
        _take_event(config, event, result)
    return result


def _take_event(config: ClientConfig, event: Message, result: Poll) -> None:
    error, partition = cast(KafkaError, event.error()), cast(int, event.partition())
    if error.code() == KafkaError._PARTITION_EOF:
        # Only this event steps over transaction markers and a compacted tail.
        reached = result.positions.get(partition, 0)
        result.positions[partition] = max(reached, cast(int, event.offset()))
    elif error.code() in OUT_OF_RANGE:
        result.out_of_range.add(partition)
    elif error.code() not in HARMLESS:
        # The driver may skip what it could not read, so reading must not go on from here.
        raise config.translate(error, f"topic {event.topic()}")
