"""Offset arithmetic, and what a commit records besides its offset.

A *mark* says how far one partition has been loaded into one table. It is stored as a Kafka commit,
whose metadata says what the offset can be trusted for.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import msgspec


@dataclass(frozen=True)
class Owner:
    """A database. It is the same one if either part is the same."""

    schema_id: str
    """Shared by replicas, and new after the database is dropped and made again."""
    place: str
    """The server's id and the database's name, which survive that."""

    def is_same(self, other: Owner) -> bool:
        return self.schema_id == other.schema_id or self.place == other.place


@dataclass(frozen=True)
class Origin:
    """Which topic is read into which table. Names can be reused; these ids cannot."""

    topic_id: str
    table_id: str
    owner: Owner
    former_table_id: str | None = None
    """A table all of whose rows `migrate` carried into this one, so that its commits count."""


@dataclass(frozen=True)
class Bounds:
    """What a partition holds. From `stable` to `end`, a transaction is still open."""

    start: int
    stable: int
    end: int


@dataclass(frozen=True)
class Witness:
    """A row that was stored before a commit. If it is gone, the table has lost rows."""

    id: str | None
    """None stands for any row: the first release's commits name none."""
    version: int = 0


@dataclass(frozen=True)
class LastRecord:
    """By its leader epoch, the broker can tell whether the log was cut back behind it."""

    offset: int
    epoch: int


@dataclass(frozen=True)
class Mark:
    """Reading has been unbroken from `since` up to `offset`, over that many `records`."""

    since: int
    offset: int
    records: int = 0
    last: LastRecord | None = None
    witness: Witness | None = None

    @classmethod
    def at(cls, offset: int) -> Self:
        return cls(offset, offset)

    def advanced(self, offset: int, records: int, last: LastRecord | None = None) -> Self:
        return replace(self, offset=offset, records=self.records + records, last=last or self.last)

    def includes(self, other: Mark) -> bool:
        return self.since <= other.since and other.offset <= self.offset


type Marks = dict[int, Mark]
"""By partition."""


@dataclass(frozen=True)
class Commit:
    """A commit as the broker keeps it."""

    offset: int
    metadata: str


@dataclass(frozen=True)
class Metadata:
    """Stored data: fields may be added, with a default, and never changed."""

    topic: str
    table: str
    since: int
    records: int
    reset: str
    last: LastRecord | None = None
    witness: Witness | None = None
    owner: Owner | None = None


def metadata_of(commit: Commit) -> Metadata | None:
    """None for a commit that devstats did not make."""
    try:
        return msgspec.json.decode(commit.metadata, type=Metadata)
    except msgspec.DecodeError:
        return None


def to_commits(marks: Marks, origin: Origin, reset_id: str = "") -> dict[int, Commit]:
    def commit(mark: Mark) -> Commit:
        metadata = Metadata(
            topic=origin.topic_id,
            table=origin.table_id,
            since=mark.since,
            records=mark.records,
            reset=reset_id,
            last=mark.last,
            witness=mark.witness,
            owner=origin.owner,
        )
        return Commit(mark.offset, msgspec.json.encode(metadata).decode())

    return {partition: commit(mark) for partition, mark in marks.items()}


def to_marks(commits: Mapping[int, Commit], origin: Origin, reset_id: str | None = None) -> Marks:
    """The commits that were made for `origin`, and after that reset if one is named."""
    marks = {}
    for partition, commit in commits.items():
        said = metadata_of(commit)
        if not said or said.topic != origin.topic_id or reset_id not in (None, said.reset):
            continue
        if said.table in (origin.table_id, origin.former_table_id):
            witness = Witness(None) if said.records and not said.owner else said.witness
            marks[partition] = Mark(said.since, commit.offset, said.records, said.last, witness)
    return marks


def at_start(log: Mapping[int, Bounds]) -> Marks:
    return {partition: Mark.at(bounds.start) for partition, bounds in log.items()}


def ends(log: Mapping[int, Bounds]) -> dict[int, int]:
    return {partition: bounds.end for partition, bounds in log.items()}


def within(marks: Marks, log: Mapping[int, Bounds]) -> Marks:
    """A commit beyond the log's end is of a log that has been cut back, and counts as none."""
    return {p: mark for p, mark in marks.items() if p in log and mark.offset <= log[p].end}


def live_starts(own: Marks, replayed: Marks, log: Mapping[int, Bounds]) -> Marks:
    """A live group's own commit, else the end of a whole replay, else the earliest offset."""
    whole = {p: mark for p, mark in within(replayed, log).items() if mark.since <= log[p].start}
    return at_start(log) | whole | within(own, log)


def lag(marks: Marks, ends: Mapping[int, int]) -> int:
    return sum(max(0, end - marks[partition].offset) for partition, end in ends.items())


def describe(partition: int, start: int, end: int) -> str:
    return f"partition {partition}, offsets {start} to {end - 1}"
