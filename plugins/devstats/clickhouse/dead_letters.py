"""The table `dead_letters`: one entry for each record that gave no row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec

from devstats.clickhouse.database import Database
from devstats.contracts.offsets import Mark
from devstats.contracts.records import Reject, StoredRecord, headers_of

State = Literal["open", "replayed", "discarded"]

COLUMNS = {
    "Stream": "String",
    "Topic": "String",
    "TopicId": "String",
    "Partition": "Int32",
    "Offset": "Int64",
    "Timestamp": "Int64",
    "Key": "Nullable(String)",
    "Value": "String",
    "Headers": "Array(Tuple(String, Nullable(String)))",
    "Reason": "String",
    "State": "String",
}
PAGE_RECORDS = 10_000
PAGE_BYTES = 32 * 2**20


class Source(msgspec.Struct, frozen=True):
    stream: str
    topic: str
    topic_id: str


@dataclass(frozen=True)
class Filter:
    """Open dead letters that match every part that is given."""

    stream: str | None = None
    reason: str | None = None
    """Text that the reason contains."""
    partition: int | None = None
    offset: int | None = None

    @property
    def values(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value not in (None, "")}

    @property
    def sql(self) -> str:
        conditions = {
            "stream": "Stream = {stream:String}",
            "reason": "positionCaseInsensitiveUTF8(Reason, {reason:String}) > 0",
            "partition": "Partition = {partition:Int32}",
            "offset": "Offset = {offset:Int64}",
        }
        return " AND ".join(["State = 'open'", *(conditions[name] for name in self.values)])


class Group(msgspec.Struct):
    stream: str
    reason: str
    count: int
    last_rejected_at: datetime


class Letter(msgspec.Struct):
    stream: str
    topic: str
    partition: int
    offset: int
    reason: str
    rejected_at: datetime
    key: str | None
    value: str


def add(
    database: Database,
    source: Source,
    rejects: Sequence[Reject],
    state: State = "open",
) -> None:
    rows = [
        [
            *(source.stream, source.topic, source.topic_id),
            *(record.partition(), record.offset(), record.timestamp()[1]),
            *(record.key(), record.value(), [_as_bytes(*header) for header in headers_of(record)]),
            *(reason, state),
        ]
        for record, reason in rejects
    ]
    if rows:
        database.insert_binary("dead_letters", COLUMNS, rows)


def discard(database: Database, selected: Filter) -> int:
    count = sum(group.count for group in by_reason(database, selected))
    kept = ", ".join([*list(COLUMNS)[:-1], "RejectedAt"])
    database.execute(
        f"""INSERT INTO $db.dead_letters ({kept}, State)
            SELECT {kept}, 'discarded' FROM $db.dead_letters FINAL WHERE {selected.sql}""",
        **selected.values,
    )
    return count


def by_reason(database: Database, selected: Filter) -> list[Group]:
    return _groups(database, selected.sql, **selected.values)


def in_range(
    database: Database, source: Source, marks: Mapping[int, Mark], state: State = "open"
) -> list[Group]:
    """The dead letters among the records that `marks` cover."""
    ranges = " OR ".join(
        f"Partition = {partition:d} AND Offset >= {mark.since:d} AND Offset < {mark.offset:d}"
        for partition, mark in marks.items()
    )
    same = "State = {state:String} AND Topic = {topic:String} AND TopicId = {id:String}"
    values = {"state": state, "topic": source.topic, "id": source.topic_id}
    return _groups(database, f"{same} AND ({ranges})", **values)


def ever(database: Database) -> dict[str, int]:
    """How many of each stream's records were ever rejected. It grows only with a new one."""
    sql = "SELECT Stream, count() AS Count FROM $db.dead_letters FINAL GROUP BY Stream"
    return {row["Stream"]: row["Count"] for row in database.select(dict, sql)}


def one_by_one(database: Database, selected: Filter, limit: int) -> list[Letter]:
    sql = f"""SELECT Stream, Topic, Partition, Offset, Reason, RejectedAt,
                     toValidUTF8(left(Key, 200)) AS Key, toValidUTF8(left(Value, 4096)) AS Value
              FROM $db.dead_letters FINAL WHERE {selected.sql}
              ORDER BY Topic, TopicId, Partition, Offset LIMIT {{limit:UInt64}}"""
    return database.select(Letter, sql, **selected.values, limit=limit)


def pages(database: Database, selected: Filter) -> Iterator[tuple[Source, list[StoredRecord]]]:
    """The selected records, in pages of bounded size."""
    sql = f"SELECT DISTINCT Stream, Topic, TopicId FROM $db.dead_letters FINAL WHERE {selected.sql}"
    for source in database.select(Source, sql, **selected.values):
        after = (-1, -1)
        while page := _page(database, selected, source, after):
            yield source, page
            after = page[-1].partition(), page[-1].offset()


def _page(
    database: Database, selected: Filter, source: Source, after: tuple[int, int]
) -> list[StoredRecord]:
    sql = f"""
        SELECT Partition AS in_partition, Offset AS at_offset, Timestamp AS milliseconds,
               base64Encode(Key) AS key_bytes, base64Encode(Value) AS value_bytes,
               arrayMap(h -> (h.1, base64Encode(h.2)), Headers) AS header_list
        FROM (
            SELECT *, sum(length(Value)) OVER (ORDER BY Partition, Offset) - length(Value) AS Before
            FROM (
                SELECT * FROM $db.dead_letters FINAL
                WHERE {selected.sql} AND Topic = {{topic:String}} AND TopicId = {{id:String}}
                  AND (Partition > {{p:Int32}} OR Partition = {{p:Int32}} AND Offset > {{o:Int64}})
                ORDER BY Topic, TopicId, Partition, Offset LIMIT {PAGE_RECORDS}
            )
        )
        WHERE Before < {PAGE_BYTES} ORDER BY Partition, Offset"""
    place = {"topic": source.topic, "id": source.topic_id, "p": after[0], "o": after[1]}
    return database.select(StoredRecord, sql, **selected.values, **place)


def _groups(database: Database, condition: str, **values: object) -> list[Group]:
    sql = f"""SELECT Stream, Reason, count() AS Count, max(RejectedAt) AS LastRejectedAt
              FROM $db.dead_letters FINAL WHERE {condition}
              GROUP BY Stream, Reason ORDER BY Count DESC, Stream, Reason"""
    return database.select(Group, sql, **values)


def _as_bytes(name: str, value: bytes | None) -> tuple[bytes, bytes | None]:
    return name.encode(), value
