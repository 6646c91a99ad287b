"""Reads a topic without end, as a member of a group.

One consumer belongs to the group, learns which partitions are ours, and commits. A fetcher reads
those partitions. So staying in the group never reads on, and reading never disturbs the group.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from confluent_kafka import Consumer, KafkaException, TopicPartition

from devstats.contracts.offsets import Mark, Marks, Origin, describe, to_commits
from devstats.contracts.records import Fetch
from devstats.errors import RecordsLost, Transient
from devstats.kafka.client_config import FORBIDDEN
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.fetcher import Fetcher
from devstats.kafka.group_offsets import commit
from devstats.runtime.logs import log

POLL_SECONDS = 0.15
# After a poll with only a few records, waiting a moment lets the next one bring more.
FEW_RECORDS, PAUSE_SECONDS = 100, 0.02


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
        self._committed: dict[int, int] = {}
        """The offset of each partition that is ours."""
        self._uncommitted: Marks = {}
        self._lost: Marks = {}
        self._is_pinned = False
        self._fetcher = Fetcher(cluster, group, topic, {})
        self._consumer = cluster.config.create_consumer(Consumer, {"group.id": group})
        self._consumer.subscribe([topic.name], on_assign=self._take, on_revoke=self._give_up)

    def __iter__(self) -> Iterator[Fetch]:
        """Ends only when the log no longer continues from where we are: see `loss`."""
        while not self._lost:
            self._cluster.budget.raise_if_stopped()
            self.keep_alive(0 if self._fetcher.marks and self._is_pinned else POLL_SECONDS)
            if not self._is_pinned:
                self.commit({})
            if not (self._fetcher.marks and self._is_pinned):
                yield Fetch()
                continue
            polled = self._fetcher.poll(POLL_SECONDS)
            marks = self._fetcher.marks
            self._lost = {p: marks[p] for p in polled.out_of_range if p in marks}
            yield Fetch(polled.records, polled.moved)
            if 0 < len(polled.records) < FEW_RECORDS:
                time.sleep(PAUSE_SECONDS)

    def keep_alive(self, seconds: float = 0) -> None:
        """Stays in the group, and takes part in a rebalance."""
        event = self._consumer.poll(seconds)
        self._cluster.config.raise_if_refused()
        if event is not None and (error := event.error()) and error.code() in FORBIDDEN:
            raise self._cluster.config.translate(
                error, f"{self._topic.name} for group {self._group}"
            )

    def commit(self, marks: Marks) -> None:
        """Commits forwards only, and only what it still owns. A refusal waits for the next call."""
        self._uncommitted = {
            partition: mark
            for partition, mark in (self._uncommitted | marks).items()
            if partition in self._committed and mark.offset >= self._committed[partition]
        }
        if not self._uncommitted:
            return
        try:
            commit(self._consumer, self._topic.name, to_commits(self._uncommitted, self._origin))
        except KafkaException as failure:
            error = self._cluster.config.translate(failure.args[0], f"group {self._group}")
            if failure.args[0].code() in FORBIDDEN:
                raise error from None
            log.info("A commit has to wait: %s", error)
        else:
            self._committed |= {partition: m.offset for partition, m in self._uncommitted.items()}
            self._uncommitted, self._is_pinned = {}, True

    def loss(self) -> RecordsLost | None:
        """What ended the reading, if retention overtook it or the log was cut back."""
        if not self._lost:
            return None
        self._cluster.check_same(self._topic)
        bounds = self._cluster.bounds(self._topic)
        lost = [
            describe(partition, mark.offset, bounds[partition].start)
            if mark.offset < bounds[partition].start
            else f"the end of partition {partition}"
            for partition, mark in sorted(self._lost.items())
        ]
        return RecordsLost(f"Topic {self._topic.name} dropped unread records: {'; '.join(lost)}.")

    def skip_loss(self) -> None:
        """Moves to the start of what the log has. All that was read must be stored by now."""
        bounds = self._cluster.bounds(self._topic)
        ours = {p: mark for p, mark in self._lost.items() if p in self._committed}
        self._committed |= dict.fromkeys(ours, 0)
        self.commit(
            {p: replace(Mark.at(bounds[p].start), witness=m.witness) for p, m in ours.items()}
        )

    def close(self) -> None:
        self._consumer.close()
        self._fetcher.close()

    def _take(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign([])
        starts = self._starts()
        if any(assigned.partition not in starts for assigned in partitions):
            raise Transient(f"The partitions of {self._topic.name} changed.")
        marks = {assigned.partition: starts[assigned.partition] for assigned in partitions}
        self._committed = {partition: mark.offset for partition, mark in marks.items()}
        # Nothing is read until the start is committed. Otherwise a backfill that ends meanwhile
        # would move the start, past records that this consumer may have to store again.
        self._uncommitted, self._is_pinned = marks, False
        self._fetcher.assign(marks)
        log.info("%s: reading from %s", self._group, self._committed)

    def _give_up(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._committed = {}
        self._fetcher.drop(list(self._fetcher.marks))
