"""Offset arithmetic, and commits that say what they prove."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec


class Origin(NamedTuple):
    """Which topic was read into which table: names can be reused, these ids cannot."""

    topic_id: str
    table_id: str


class Bounds(NamedTuple):
    """What a partition holds. From `stable` to `end`, a transaction is still open."""

    start: int
    stable: int
    end: int


class Mark(NamedTuple):
    """Reading has been unbroken from `since` up to `offset`, over that many `records`."""

    since: int
    offset: int
    records: int = 0

    @classmethod
    def at(cls, offset: int) -> "Mark":
        return cls(offset, offset)

    def advanced(self, offset: int, records: int) -> "Mark":
        return Mark(self.since, offset, self.records + records)

    def includes(self, other: "Mark") -> bool:
        return self.since <= other.since and other.offset <= self.offset


Marks = dict[int, Mark]


class Commit(NamedTuple):
    """A commit as the broker keeps it."""

    offset: int
    metadata: str


class _Metadata(msgspec.Struct):
    topic: str
    table: str
    since: int
    records: int
    reset: str


def to_commits(marks: Marks, origin: Origin, reset_id: str = "") -> dict[int, Commit]:
    def metadata(mark: Mark) -> str:
        return msgspec.json.encode(_Metadata(*origin, mark.since, mark.records, reset_id)).decode()

    return {partition: Commit(mark.offset, metadata(mark)) for partition, mark in marks.items()}


def to_marks(commits: Mapping[int, Commit], origin: Origin, reset_id: str | None = None) -> Marks:
    """The commits that were made for `origin`, and after that reset if one is named."""
    marks = {}
    for partition, commit in commits.items():
        try:
            said = msgspec.json.decode(commit.metadata, type=_Metadata)
        except msgspec.DecodeError:
            continue
        if (said.topic, said.table) == origin and reset_id in (None, said.reset):
            marks[partition] = Mark(said.since, commit.offset, said.records)
    return marks


def within(marks: Marks, log: Mapping[int, Bounds]) -> Marks:
    """A commit beyond the log's end is of a log that has been cut back, and counts as none."""
    return {p: mark for p, mark in marks.items() if p in log and mark.offset <= log[p].end}


def live_starts(own: Marks, replayed: Marks, log: Mapping[int, Bounds]) -> Marks:
    """A live group's own commit, else the end of a whole replay, else the earliest offset."""
    whole = {p: mark for p, mark in within(replayed, log).items() if mark.since <= log[p].start}
    return {p: Mark.at(bounds.start) for p, bounds in log.items()} | whole | within(own, log)


def lag(marks: Marks, ends: Mapping[int, int]) -> int:
    return sum(max(0, end - marks[partition].offset) for partition, end in ends.items())


def describe(partition: int, start: int, end: int) -> str:
    return f"partition {partition}, offsets {start} to {end - 1}"
