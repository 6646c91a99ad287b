"""Reads some partitions of a topic from given marks. It is no member of any group."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from devstats.contracts.offsets import LastRecord, Mark, Marks
from devstats.contracts.records import Record, each, weight
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.pace import Pace

POLL_RECORDS = 8000
# The last of these also means that the log was cut back behind the mark.
OUT_OF_RANGE = {KafkaError.OFFSET_OUT_OF_RANGE, KafkaError._AUTO_OFFSET_RESET}
# These skip nothing. Whether the topic is really gone is a question for the broker.
HARMLESS = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._UNKNOWN_TOPIC,
}
# A fetch that waits at one partition's end would hold up the first fetch of the next.
WITHOUT_WAITING = {"fetch.wait.max.ms": 5, "fetch.min.bytes": 1}


@dataclass(frozen=True)
class Poll:
    records: list[Record] = field(default_factory=list)
    moved: Marks = field(default_factory=dict)
    at_end: set[int] = field(default_factory=set)
    out_of_range: set[int] = field(default_factory=set)
    """Partitions whose log no longer continues from the mark."""


class Fetcher:
    def __init__(
        self, cluster: Cluster, group: str, topic: Topic, properties: Mapping[str, Any]
    ) -> None:
        self.marks: Marks = {}
        """Of the partitions that are being read."""
        self._cluster, self._topic = cluster, topic
        self._properties = {"group.id": group, **properties}
        self._pace = Pace()
        self._consumer: Consumer | None = None

    def assign(self, marks: Marks) -> None:
        self.marks = dict(marks)
        if self._consumer is None:
            properties = self._properties | self._pace.properties
            self._consumer = self._cluster.config.create_consumer(Consumer, properties)
        self._consumer.assign([self._start(*item) for item in marks.items()])

    def drop(self, partitions: Iterable[int]) -> None:
        dropped = [
            TopicPartition(self._topic.name, p) for p in partitions if self.marks.pop(p, None)
        ]
        if dropped and self._consumer:
            self._consumer.incremental_unassign(dropped)

    def poll(self, seconds: float, ends: Mapping[int, int] | None = None) -> Poll:
        """Returns as soon as anything has come. Records at or beyond `ends` are left out."""
        assert self._consumer, "nothing was assigned"
        messages = self._consumer.consume(POLL_RECORDS, 0)
        if not messages and (messages := self._consumer.consume(1, seconds)):
            messages += self._consumer.consume(POLL_RECORDS, 0)
        self._cluster.config.raise_if_refused()
        polled = self._sorted(messages, ends or {})
        self.marks |= polled.moved
        if polled.records and self._pace.changes_after(len(polled.records), weight(polled.records)):
            self.close()
            self.assign(self.marks)
        return polled

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()
        self._consumer = None

    def _start(self, partition: int, mark: Mark) -> TopicPartition:
        """Just after the last record and with its epoch, which the broker then checks.

        Between there and the mark lie only transaction markers, unless retention took them.
        """
        last = mark.last
        if last and last.offset + 1 < mark.offset:
            is_kept = self._cluster.bounds(self._topic)[partition].start <= last.offset + 1
            last = last if is_kept else None
        if last is None:
            return TopicPartition(self._topic.name, partition, mark.offset)
        return TopicPartition(self._topic.name, partition, last.offset + 1, leader_epoch=last.epoch)

    def _sorted(self, messages: list[Message], ends: Mapping[int, int]) -> Poll:
        events = list(filter(Message.error, messages))
        records = list(filterfalse(Message.error, messages)) if events else messages
        reached = {p: cast(int, last.offset()) + 1 for p, last in _lasts(records).items()}
        polled = Poll()
        for event in events:
            self._take_event(event, reached, polled)
        if any(offset > ends.get(partition, offset) for partition, offset in reached.items()):
            records = [r for r in records if r.offset() < ends[r.partition()]]  # type: ignore[index, operator]
            reached = {partition: min(at, ends[partition]) for partition, at in reached.items()}
        polled.records.extend(cast(list[Record], records))
        counts, lasts = Counter(each(polled.records, "partition")), _lasts(records)
        for partition, offset in reached.items():
            if (mark := self.marks.get(partition)) and offset > mark.offset:
                last = _last_record(lasts.get(partition))
                polled.moved[partition] = mark.advanced(offset, counts[partition], last)
        return polled

    def _take_event(self, event: Message, reached: dict[int, int], polled: Poll) -> None:
        error, partition = cast(KafkaError, event.error()), cast(int, event.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            # Only this event steps over transaction markers and a compacted tail.
            reached[partition] = max(reached.get(partition, 0), cast(int, event.offset()))
            polled.at_end.add(partition)
        elif error.code() in OUT_OF_RANGE:
            polled.out_of_range.add(partition)
        elif error.code() not in HARMLESS:
            # The driver may skip what it could not read, so reading must not go on from here.
            raise self._cluster.config.translate(error, f"topic {self._topic.name}")


def _lasts(records: list[Message]) -> dict[int, Message]:
    return dict(zip(cast(Iterable[int], map(Message.partition, records)), records, strict=True))


def _last_record(record: Message | None) -> LastRecord | None:
    if record is None or (epoch := record.leader_epoch()) is None:
        return None
    return LastRecord(cast(int, record.offset()), epoch)
