"""Reads a topic from given marks to frozen ends."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from devstats.contracts.offsets import Mark, Marks, describe, lag
from devstats.contracts.records import Fetch, Record, weight
from devstats.errors import Changed, Transient
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.fetcher import WITHOUT_WAITING, Fetcher
from devstats.runtime.logs import log
from devstats.runtime.retry import AT_START_UP

POLL_SECONDS = 0.05
STALL_SECONDS = 1
RECORDS_READ_TOGETHER = 20_000
SAMPLE_BYTES = 8 * 2**20


def read_at(
    cluster: Cluster, group: str, topic: Topic, places: Mapping[int, Iterable[int]]
) -> Iterator[Fetch]:
    """The records at those offsets of each partition, if the log still has them."""
    for partition, offsets in places.items():
        wanted = set(offsets)
        marks, ends = {partition: Mark.at(min(wanted))}, {partition: max(wanted) + 1}
        for fetch in RangeReader(cluster, group, topic, marks, ends):
            yield Fetch([record for record in fetch.records if record.offset() in wanted])


def sample(cluster: Cluster, group: str, topic: Topic, size: int) -> list[Record]:
    """About `size` records, half from each end of each partition."""
    bounds = cluster.bounds(topic)
    half = max(1, size // len(bounds) // 2)
    middles = {p: min(b.start + half, b.stable) for p, b in bounds.items()}
    newest = {p: Mark.at(max(middles[p], b.stable - half)) for p, b in bounds.items()}
    oldest = {p: Mark.at(b.start) for p, b in bounds.items()}
    records: list[Record] = []
    for marks, ends in ((newest, {p: b.stable for p, b in bounds.items()}), (oldest, middles)):
        for fetch in RangeReader(cluster, group, topic, marks, ends):
            records += fetch.records
            if weight(records) > SAMPLE_BYTES:
                return records
    return records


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
        with closing(Fetcher(self._cluster, self._group, self._topic, WITHOUT_WAITING)) as fetcher:
            for partitions in self._turns():
                yield from self._read(fetcher, partitions)
                yield Fetch(closes_window=True)

    def _turns(self) -> list[list[int]]:
        """Large partitions are read one at a time, so that an Id's versions meet in one window."""
        turns: list[list[int]] = []
        for partition in self._unfinished(self._ends):
            together = {p: self._ends[p] for p in [*turns[-1], partition]} if turns else None
            if together and lag(self._marks, together) <= RECORDS_READ_TOGETHER:
                turns[-1].append(partition)
            else:
                turns.append([partition])
        return turns

    def _read(self, fetcher: Fetcher, partitions: list[int]) -> Iterator[Fetch]:
        fetcher.assign({partition: self._marks[partition] for partition in partitions})
        moved_at = inspected_at = time.monotonic()
        while reading := self._unfinished(partitions):
            self._cluster.budget.raise_if_stopped()
            fetcher.drop(set(partitions).difference(reading))
            polled = fetcher.poll(POLL_SECONDS, self._ends)
            if polled.moved:
                self._marks |= polled.moved
                yield Fetch(polled.records, polled.moved)
                moved_at = inspected_at = time.monotonic()
            if polled.out_of_range or time.monotonic() - inspected_at > STALL_SECONDS:
                jumps = self._inspect(partitions, polled.out_of_range, time.monotonic() - moved_at)
                inspected_at = time.monotonic()
                if jumps:
                    self._marks |= jumps
                    fetcher.assign({partition: self._marks[partition] for partition in reading})
                    yield Fetch(marks=jumps)
        fetcher.drop(partitions)

    def _inspect(self, partitions: list[int], out_of_range: set[int], stalled: float) -> Marks:
        """Asks the broker why nothing comes. Returns the jumps over what never will."""
        self._cluster.check_same(self._topic)
        now = self._cluster.bounds(self._topic)
        jumps = {}
        for partition in self._unfinished(partitions):
            mark, end, bounds = self._marks[partition], self._ends[partition], now[partition]
            if mark.offset < bounds.start:
                jumps[partition] = replace(Mark.at(min(bounds.start, end)), witness=mark.witness)
                self._note(
                    partition, mark.offset, jumps[partition].offset, "retention removed them"
                )
            elif bounds.end < end or partition in out_of_range:
                raise Changed(
                    f"Partition {partition} of {self._topic.name} lost its end while it was read. "
                    "Check the broker, then start a new run."
                )
            elif mark.offset >= bounds.stable:
                if self._has_waited_for_transactions():
                    self._ends[partition] = mark.offset
                    self._note(partition, mark.offset, end, "a transaction is still open")
            elif stalled > self._cluster.budget.seconds + AT_START_UP:
                raise Transient(f"Kafka sends nothing of {describe(partition, mark.offset, end)}.")
        return jumps

    def _has_waited_for_transactions(self) -> bool:
        # One wait serves all partitions: whatever blocks the range was open before it was frozen.
        if self._transaction_deadline is None:
            log.warning("%s: waiting for an open transaction to end", self._topic.name)
            self._transaction_deadline = time.monotonic() + self._cluster.budget.seconds
        return time.monotonic() >= self._transaction_deadline

    def _note(self, partition: int, start: int, end: int, cause: str) -> None:
        self.unread.append(f"{describe(partition, start, end)}: {cause}")

    def _unfinished(self, partitions: Iterable[int]) -> list[int]:
        return [p for p in partitions if self._marks[p].offset < self._ends[p]]
