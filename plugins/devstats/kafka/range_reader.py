"""Reads a topic from given marks to frozen ends, as no group's member."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from devstats.contracts.offsets import Mark, Marks, describe, lag
from devstats.contracts.records import Fetch
from devstats.errors import LogChanged, Missing, Transient
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.polling import POLL_RECORDS, Poll, poll
from devstats.logs import log
from devstats.retry import AT_START_UP

POLL_SECONDS = 0.02
STALL_SECONDS = 1
WAVE_RECORDS = 20_000


def bounded_consumer(cluster: Cluster, group: str) -> closing[Consumer]:
    # A fetch that waits at one partition's end holds up the first fetch of the next.
    forced = {"group.id": group, "fetch.wait.max.ms": 5, "fetch.min.bytes": 1}
    return closing(cluster.config.create_consumer(Consumer, forced))


def check_same_topic(cluster: Cluster, topic: Topic) -> None:
    try:
        same = cluster.topic(topic.name).id == topic.id
    except Missing:
        same = False
    if not same:
        raise LogChanged(
            f"Topic {topic.name} was deleted or recreated while it was read. Start a new run."
        )


def read_at(
    cluster: Cluster, group: str, topic: Topic, places: Mapping[int, Iterable[int]]
) -> Iterator[Fetch]:
    """The records at those offsets of each partition, if the log still has them."""
    for partition, offsets in places.items():
        wanted = set(offsets)
        span = {partition: Mark.at(min(wanted))}, {partition: max(wanted) + 1}
        for fetch in RangeReader(cluster, group, topic, *span):
            yield Fetch([record for record in fetch.records if record.offset() in wanted])


class RangeReader:
    """Reads what exists of the range; `unread` then names the rest."""

    def __init__(
        self, cluster: Cluster, group: str, topic: Topic, marks: Marks, ends: Mapping[int, int]
    ) -> None:
        self.unread: list[str] = []
        self._cluster, self._group, self._topic = cluster, group, topic
        self._marks = dict(marks)
        self._ends = dict(ends)
        self._transaction_deadline: float | None = None

    def __iter__(self) -> Iterator[Fetch]:
        if waves := self._waves():
            with bounded_consumer(self._cluster, self._group) as consumer:
                for wave in waves:
                    yield from self._read(consumer, wave)
                    yield Fetch([], closes_window=True)

    def _waves(self) -> list[list[int]]:
        """Large partitions go one at a time, so that an Id's versions meet in one window."""
        waves: list[list[int]] = []
        for partition in self._unfinished(list(self._ends)):
            if waves and self._left([*waves[-1], partition]) <= WAVE_RECORDS:
                waves[-1].append(partition)
            else:
                waves.append([partition])
        return waves

    def _read(self, consumer: Consumer, wave: list[int]) -> Iterator[Fetch]:
        self._assign(consumer, wave)
        moved_at = inspected_at = time.monotonic()
        while reading := self._unfinished(wave):
            self._cluster.patience.raise_if_stopped()
            polled = self._poll(consumer, reading)
            if moved := polled.advance(self._marks):
                self._marks |= moved
                yield Fetch(polled.records, moved)
                moved_at = inspected_at = time.monotonic()
            if polled.out_of_range or time.monotonic() - inspected_at > STALL_SECONDS:
                jumps = self._inspect(wave, polled.out_of_range, time.monotonic() - moved_at)
                inspected_at = time.monotonic()
                if jumps:
                    self._marks |= jumps
                    self._assign(consumer, reading)
                    yield Fetch([], jumps)
            done = set(reading).difference(self._unfinished(reading))
            if done:
                consumer.incremental_unassign([TopicPartition(self._topic.name, p) for p in done])

    def _poll(self, consumer: Consumer, reading: list[int]) -> Poll:
        count = min(POLL_RECORDS, self._left(reading))
        polled = poll(self._cluster.config, consumer, count, POLL_SECONDS)
        if any(position > self._ends[p] for p, position in polled.positions.items()):
            polled.records = [r for r in polled.records if r.offset() < self._ends[r.partition()]]
            polled.positions = {p: min(at, self._ends[p]) for p, at in polled.positions.items()}
        return polled

    def _inspect(self, wave: list[int], out_of_range: set[int], stalled_seconds: float) -> Marks:
        """Asks the broker why nothing comes. Returns the jumps over what never will."""
        check_same_topic(self._cluster, self._topic)
        now = self._cluster.bounds(self._topic)
        jumps = {}
        for partition in self._unfinished(wave):
            at, end, bounds = self._marks[partition].offset, self._ends[partition], now[partition]
            if at < bounds.start:
                jumps[partition] = Mark.at(min(bounds.start, end))
                self._note(partition, at, jumps[partition].offset, "retention removed them")
            elif bounds.end < end or partition in out_of_range:
                raise LogChanged(
                    f"Partition {partition} of {self._topic.name} lost its end while it was read. "
                    "Check the broker, then start a new run."
                )
            elif at >= bounds.stable:
                if self._has_waited_for_transactions():
                    self._ends[partition] = at
                    self._note(partition, at, end, "a transaction is still open")
            elif stalled_seconds > self._cluster.patience.seconds + AT_START_UP:
                raise Transient(f"Kafka sends nothing of {describe(partition, at, end)}.")
        return jumps

    def _has_waited_for_transactions(self) -> bool:
        # One wait serves all partitions: whatever blocks the range was open before it was frozen.
        if self._transaction_deadline is None:
            log.warning("%s: waiting for an open transaction to end", self._topic.name)
            self._transaction_deadline = time.monotonic() + self._cluster.patience.seconds
        return time.monotonic() >= self._transaction_deadline

    def _note(self, partition: int, start: int, end: int, cause: str) -> None:
        self.unread.append(f"{describe(partition, start, end)}: {cause}")

    def _assign(self, consumer: Consumer, partitions: list[int]) -> None:
        name = self._topic.name
        consumer.assign([TopicPartition(name, p, self._marks[p].offset) for p in partitions])

    def _unfinished(self, partitions: list[int]) -> list[int]:
        return [p for p in partitions if self._marks[p].offset < self._ends[p]]

    def _left(self, partitions: list[int]) -> int:
        return lag(self._marks, {p: self._ends[p] for p in partitions})
