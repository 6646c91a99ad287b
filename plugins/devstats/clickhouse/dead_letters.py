"""The table `dead_letters`: one entry for each record that gave no row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import polars as pl

from devstats.clickhouse.database import Database
from devstats.clickhouse.driver_errors import REFUSAL
from devstats.contracts.fields import ANY_GUID
from devstats.contracts.offsets import Mark
from devstats.contracts.records import Reject, StoredRecord, each, headers_of

State = Literal["open", "replayed", "discarded"]

PAGE_RECORDS = 10_000
PAGE_BYTES = 16 * 2**20
HEADERS = pl.List(pl.Struct({"1": pl.Binary, "2": pl.Binary}))
# Without the parser's position, like faults are one group.
LIKE_REASON = r"replaceRegexpOne(Reason, ' \\(byte \\d+\\)$', '')"
OF_SOURCE = "Topic = {topic:String} AND TopicId = {topic_id:String}"


@dataclass(frozen=True)
class Source:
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


@dataclass(frozen=True)
class Group:
    stream: str
    reason: str
    count: int
    last_rejected_at: datetime


@dataclass(frozen=True)
class Letter:
    stream: str
    topic: str
    partition: int
    offset: int
    reason: str
    rejected_at: datetime
    key: str | None
    value: str


def add(
    database: Database, source: Source, rejects: Sequence[Reject], state: State = "open"
) -> None:
    if not rejects:
        return
    records = [reject.record for reject in rejects]
    headers = [
        [{"1": name.encode(), "2": value} for name, value in headers_of(record)]
        for record in records
    ]
    letters = pl.DataFrame(
        {
            "Partition": each(records, "partition"),
            "Offset": each(records, "offset"),
            "Timestamp": [milliseconds for _, milliseconds in each(records, "timestamp")],
            "Key": pl.Series(each(records, "key"), dtype=pl.Binary),
            "Value": pl.Series(each(records, "value"), dtype=pl.Binary),
            "Headers": pl.Series(headers, dtype=HEADERS),
            "Reason": [reject.reason for reject in rejects],
        }
    )
    same = {
        "Stream": source.stream,
        "Topic": source.topic,
        "TopicId": source.topic_id,
        "State": state,
    }
    database.insert("dead_letters", letters.with_columns(**{n: pl.lit(v) for n, v in same.items()}))


def discard(database: Database, selected: Filter) -> int:
    count = sum(group.count for group in by_reason(database, selected))
    kept = (
        "Stream, Topic, TopicId, Partition, Offset, "
        "Timestamp, Key, Value, Headers, Reason, RejectedAt"
    )
    database.execute(
        f"""INSERT INTO $db.dead_letters ({kept}, State) $insert_settings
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
    condition = f"State = {{state:String}} AND {OF_SOURCE} AND ({ranges})"
    return _groups(database, condition, state=state, **vars(source))


def refused(database: Database, source: Source) -> pl.DataFrame:
    """`Partition` and `Offset` of the records whose rows the server refused."""
    sql = f"""SELECT Partition, Offset FROM $db.dead_letters FINAL
              WHERE {OF_SOURCE} AND State != 'replayed' AND startsWith(Reason, '{REFUSAL}')"""
    return database.frame(sql, **vars(source)).cast(pl.Int64)


def ids_named(stream: str) -> str:
    """A query for the Guids in the keys, or else the values, of a stream's open dead letters."""
    in_key, in_value = (
        f"extractAll(lower({text}), '{ANY_GUID}')" for text in ("ifNull(Key, '')", "Value")
    )
    return f"""SELECT toUUID(arrayJoin(if(empty({in_key}), {in_value}, {in_key}))) AS Id
               FROM $db.dead_letters FINAL WHERE State = 'open' AND Stream = '{stream}'"""


def ever(database: Database) -> dict[str, int]:
    """How many of each stream's records were ever rejected. It grows only with a new one."""
    sql = "SELECT Stream, count() AS Count FROM $db.dead_letters FINAL GROUP BY Stream"
    return {row["Stream"]: row["Count"] for row in database.select(dict, sql)}


def one_by_one(database: Database, selected: Filter, limit: int, skip: int = 0) -> list[Letter]:
    sql = f"""SELECT Stream, Topic, Partition, Offset, Reason, RejectedAt,
                     toValidUTF8(left(Key, 200)) AS Key, toValidUTF8(left(Value, 4096)) AS Value
              FROM $db.dead_letters FINAL WHERE {selected.sql}
              ORDER BY Topic, TopicId, Partition, Offset LIMIT {limit:d} OFFSET {skip:d}"""
    return database.select(Letter, sql, **selected.values)


def pages(database: Database, selected: Filter) -> Iterator[tuple[Source, list[StoredRecord]]]:
    """The selected records, in pages of bounded size."""
    sql = f"SELECT DISTINCT Stream, Topic, TopicId FROM $db.dead_letters FINAL WHERE {selected.sql}"
    for source in database.select(Source, sql, **selected.values):
        letters = f"FROM $db.dead_letters FINAL WHERE {selected.sql} AND {OF_SOURCE}"
        values = selected.values | vars(source)
        sizes = database.frame(
            f"""SELECT Partition, Offset, toInt64(byteSize(Key, Value, Headers)) AS Size {letters}
                ORDER BY Partition, Offset""",
            **values,
        )
        share = pl.max_horizontal("Size", PAGE_BYTES // PAGE_RECORDS)
        spans = sizes.group_by("Partition", Page=share.cum_sum() // PAGE_BYTES, maintain_order=True)
        for partition, _, first, last in spans.agg(A=pl.min("Offset"), Z=pl.max("Offset")).rows():
            page = database.frame(
                f"""SELECT Partition, Offset, Value, Key, Headers, Timestamp {letters}
                    AND Partition = {partition:d} AND Offset BETWEEN {first:d} AND {last:d}
                    ORDER BY Offset""",
                **values,
            )
            yield source, [_record(letter) for letter in page.iter_rows(named=True)]


def _record(letter: dict[str, Any]) -> StoredRecord:
    headers = [(name.decode(), value) for name, value in map(dict.values, letter["Headers"])]
    return StoredRecord(
        letter["Partition"],
        letter["Offset"],
        letter["Value"],
        letter["Key"],
        headers,
        letter["Timestamp"],
    )


def _groups(database: Database, condition: str, **values: object) -> list[Group]:
    sql = f"""SELECT Stream, Gist AS Reason, Count, LastRejectedAt FROM (
                  SELECT Stream, {LIKE_REASON} AS Gist, count() AS Count,
                         max(RejectedAt) AS LastRejectedAt
                  FROM $db.dead_letters FINAL WHERE {condition} GROUP BY Stream, Gist
              ) ORDER BY Count DESC, Stream, Reason"""
    return database.select(Group, sql, **values)
