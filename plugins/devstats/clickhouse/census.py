"""What the tables hold, and what they lack."""

from datetime import datetime

import msgspec

from devstats.clickhouse.database import Database
from devstats.contracts.streams import Stream

GAP_SAMPLE = 50


class Size(msgspec.Struct):
    rows: int
    newest: datetime | None


class Gap(msgspec.Struct):
    dimension: str
    count: int
    overdue: int
    """Those first referred to longer ago than the setting allows."""
    ids: list[str]
    """A sample: the newest overdue, and the oldest, which stay in it however many follow."""


def size(database: Database, stream: Stream) -> Size:
    sql = f"""SELECT count() AS Rows, maxOrNull({stream.time_column}) AS Newest
              FROM $db.{stream.table} FINAL"""
    return database.select(Size, sql)[0]


def gaps(database: Database, overdue_seconds: int) -> list[Gap]:
    return database.select(
        Gap,
        f"""SELECT Dimension, count() AS Count, countIf(IsOverdue) AS Overdue,
                   arrayDistinct(arrayMap(gap -> gap.3, arrayConcat(
                       groupArraySorted({GAP_SAMPLE})((NOT IsOverdue, -At, Id)),
                       groupArraySorted({GAP_SAMPLE})((NOT IsOverdue, At, Id))))) AS Ids
            FROM (
                SELECT *, toUnixTimestamp64Milli(FirstReferredAt) AS At,
                       FirstReferredAt < now() - toIntervalSecond({{seconds:UInt32}}) AS IsOverdue
                FROM $db.dimension_gaps
            )
            GROUP BY Dimension ORDER BY Dimension""",
        seconds=overdue_seconds,
    )
