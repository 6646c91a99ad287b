"""Reads a topic without end, as an ordinary member of a group."""

import time
from collections.abc import Callable, Iterator

from confluent_kafka import Consumer, KafkaException, TopicPartition

from devstats.contracts.offsets import Mark, Marks, Origin, describe, to_commits
from devstats.contracts.records import Fetch
from devstats.errors import RecordsLost, Transient
from devstats.kafka.client_config import FORBIDDEN
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.group_offsets import commit
from devstats.kafka.polling import POLL_RECORDS, poll
from devstats.kafka.range_reader import check_same_topic
from devstats.logs import log

POLL_SECONDS = 0.15
MAX_SILENT_SECONDS = 0.5


class Member:
    """A rebalance flushes nothing: the next owner reads again what was not yet committed."""

    def __init__(
        self,
        cluster: Cluster,
        group: str,
        topic: Topic,
        origin: Origin,
        starts: Callable[[], Marks],
    ) -> None:
        self._cluster, self._group, self._topic, self._origin = cluster, group, topic, origin
        self._starts = starts
        self._read: Marks = {}
        self._committed: dict[int, int] = {}
        self._stored: Marks = {}
        self._held: list[Fetch] = []
        self._paused = False
        self._polled_at = time.monotonic()
        self._consumer = cluster.config.create_consumer(Consumer, {"group.id": group})
        self._consumer.subscribe([topic.name], on_assign=self._take, on_revoke=self._give_up)

    def __iter__(self) -> Iterator[Fetch]:
        while True:
            self._cluster.patience.raise_if_stopped()
            if self._paused:
                self._consumer.resume(self._consumer.assignment())
                self._paused = False
            yield self._held.pop(0) if self._held else self._poll(POLL_SECONDS)

    def keep_alive(self) -> None:
        """Stays in the group, without reading on, while what was read is stored."""
        # A pause throws away what the driver has fetched ahead.
        if time.monotonic() - self._polled_at < MAX_SILENT_SECONDS:
            return
        self._consumer.pause(self._consumer.assignment())
        self._paused = True
        if (fetch := self._poll(0)).records or fetch.marks:
            self._held.append(fetch)

    def commit(self, marks: Marks) -> None:
        """Commits forwards only, and only what it still owns. A refusal waits for the next call."""
        self._stored = {
            partition: mark
            for partition, mark in (self._stored | marks).items()
            if partition in self._committed and mark.offset >= self._committed[partition]
        }
        if not self._stored:
            return
        try:
            commit(self._consumer, self._topic.name, to_commits(self._stored, self._origin))
        except KafkaException as failure:
            error = self._cluster.config.translate(failure.args[0], f"group {self._group}")
            if failure.args[0].code() in FORBIDDEN:
                raise error from None
            log.info("A commit has to wait: %s", error)
        else:
            self._committed |= {partition: mark.offset for partition, mark in self._stored.items()}
            self._stored = {}

    def close(self) -> None:
        self._consumer.close()

    def _poll(self, seconds: float) -> Fetch:
        polled = poll(self._cluster.config, self._consumer, POLL_RECORDS, seconds)
        self._polled_at = time.monotonic()
        if lost := polled.out_of_range.intersection(self._read):
            self._start_again(lost)
        moved = polled.advance(self._read)
        self._read |= moved
        return Fetch(polled.records, moved)

    def _start_again(self, partitions: set[int]) -> None:
        """Retention overtook the offset, or the log was cut back: either way, read all it has."""
        check_same_topic(self._cluster, self._topic)
        bounds = self._cluster.bounds(self._topic)
        lost = [
            describe(p, at, bounds[p].start)
            if at < bounds[p].start
            else f"the end of partition {p}"
            for p, at in ((p, self._read[p].offset) for p in sorted(partitions))
        ]
        self._committed |= dict.fromkeys(partitions, 0)
        self.commit({partition: Mark.at(bounds[partition].start) for partition in partitions})
        raise RecordsLost(f"Topic {self._topic.name} dropped unread records: {'; '.join(lost)}.")

    def _take(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        starts = self._starts()
        if any(assigned.partition not in starts for assigned in partitions):
            raise Transient(f"The partitions of {self._topic.name} changed.")
        self._read = {assigned.partition: starts[assigned.partition] for assigned in partitions}
        self._committed = {partition: mark.offset for partition, mark in self._read.items()}
        # Committing the start shows that this group has begun, and pins where.
        self._stored = dict(self._read)
        consumer.assign([TopicPartition(self._topic.name, *at) for at in self._committed.items()])
        if self._paused:
            consumer.pause(partitions)
        else:
            # A pause outlives the assignment that it was made under.
            consumer.resume(partitions)
        log.info("%s: reading from %s", self._group, self._committed)

    def _give_up(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._read, self._committed = {}, {}
