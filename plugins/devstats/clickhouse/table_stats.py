"""What the stream tables hold, and what they lack."""

import operator
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from devstats.clickhouse import dead_letters
from devstats.clickhouse.database import Database, quoted
from devstats.contracts.declaration import Stream
from devstats.contracts.offsets import Witness
from devstats.contracts.records import StoredRecord

GAP_SAMPLE = 50
PAYLOAD_SAMPLE = 200
MAX_SAMPLED_PAYLOAD = 100_000


@dataclass(frozen=True)
class Size:
    rows: int
    newest: datetime | None


@dataclass(frozen=True)
class Gap:
    dimension: str
    count: int
    overdue: int
    """Those first referred to longer ago than the setting allows."""
    ids: list[str]
    """A sample: the newest overdue, and the oldest, which stay in it however many follow."""
    fingerprint: int = 0
    """A hash of the overdue ids."""
    dead_lettered: int = 0
    """Those whose snapshot is an open dead letter."""


@dataclass(frozen=True)
class MissingId:
    id: str
    referred_by: list[str]
    first_referred_at: datetime
    total: int


@dataclass(frozen=True)
class Anomalies:
    kind: str
    count: int
    newest: datetime
    example: str


def size(database: Database, stream: Stream) -> Size:
    sql = f"""SELECT count() AS Rows, maxOrNull({stream.kind.time_column}) AS Newest
              FROM $db.{stream.table} FINAL"""
    return database.select(Size, sql)[0]


def stored_rows(database: Database, table: str) -> int:
    """With the copies that no merge has collapsed yet. It reads no data."""
    return int(database.value(f"SELECT count() FROM $db.{table}"))


def has_all(database: Database, stream: Stream, table: str, witnesses: Collection[Witness]) -> bool:
    id_column, version = stream.kind.key[0], stream.kind.version_column
    if any(witness.id is None for witness in witnesses) and not stored_rows(database, table):
        return False
    if not (ids := sorted({witness.id for witness in witnesses if witness.id})):
        return True
    sql = f"""SELECT {id_column} AS Witness, groupUniqArray({version}) AS Versions FROM $db.{table}
              WHERE {id_column} IN {{ids:Array(UUID)}} GROUP BY {id_column}"""
    stored = {row["Witness"]: row["Versions"] for row in database.select(dict, sql, ids=ids)}
    # A snapshot gives way to a higher Version. A fact stays.
    stands_for = operator.eq if stream.kind.is_history else operator.ge
    return all(
        any(stands_for(v, w.version) for v in stored.get(w.id, ())) for w in witnesses if w.id
    )


def fill_counts(database: Database, table: str, columns: list[str]) -> tuple[int, dict[str, int]]:
    """The number of rows, and of those with a value in each column. Only null flags are read."""
    counts = ", ".join(["count()", *(f"count({quoted(name)})" for name in columns)])
    rows, *filled = database.value(f"SELECT [{counts}] FROM $db.{table}")
    return rows, dict(zip(columns, filled, strict=True))


def sample_payloads(database: Database, table: str) -> list[StoredRecord]:
    sql = f"""SELECT toString(Id) AS Key, Payload FROM $db.{table}
              WHERE length(Payload) BETWEEN 1 AND {MAX_SAMPLED_PAYLOAD} LIMIT {PAYLOAD_SAMPLE}"""
    return [StoredRecord(0, 0, payload, key) for key, payload in database.frame(sql).rows()]


def gaps(database: Database, query: str, overdue_seconds: int) -> list[Gap]:
    """`query` gives the rows of the view `dimension_gaps`."""
    return database.select(
        Gap,
        f"""SELECT Dimension, count() AS Count, countIf(IsOverdue) AS Overdue,
                   groupBitXorIf(halfMD5(toString(Id)) % 0xFFFFFFFFFFFF, IsOverdue) AS Fingerprint,
                   arrayDistinct(arrayMap(gap -> gap.3, arrayConcat(
                       groupArraySorted({GAP_SAMPLE})((NOT IsOverdue, -At, Id)),
                       groupArraySorted({GAP_SAMPLE})((NOT IsOverdue, At, Id))))) AS Ids
            FROM (
                SELECT *, toUnixTimestamp64Milli(FirstReferredAt) AS At,
                       FirstReferredAt < now() - toIntervalSecond({overdue_seconds:d}) AS IsOverdue
                FROM ({query})
            )
            GROUP BY Dimension ORDER BY Dimension""",
    )


def dead_lettered(database: Database, gap: Gap) -> int:
    """How many of the gap's sample are named by an open dead letter."""
    sql = f"""SELECT uniqExact(Id) FROM ({dead_letters.ids_named(gap.dimension)})
              WHERE Id IN ({", ".join(map(repr, gap.ids))})"""
    return int(database.value(sql))


def missing_ids(
    database: Database, query: str, dimension: str, limit: int, skip: int
) -> tuple[int, list[MissingId]]:
    """How many there are, and one page of them."""
    sql = f"""SELECT Id, ReferredBy, FirstReferredAt, count() OVER () AS Total FROM ({query})
              WHERE Dimension = {{dimension:String}} ORDER BY Id LIMIT {limit:d} OFFSET {skip:d}"""
    page = database.select(MissingId, sql, dimension=dimension)
    return (page[0].total if page else 0), page


def anomalies(database: Database, query: str) -> list[Anomalies]:
    """`query` gives the rows of the view `price_anomalies`."""
    sql = f"""SELECT Kind, count() AS Count, max(LoggedAt) AS Newest,
                     argMax(PropertyObjectId, LoggedAt) AS Example
              FROM ({query}) GROUP BY Kind ORDER BY Kind"""
    return database.select(Anomalies, sql)
