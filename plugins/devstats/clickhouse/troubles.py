"""The table `troubles`: how what a loader meets reaches the watchdog."""

from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec

from devstats.clickhouse.database import Database
from devstats.errors import DevstatsError

Kind = Literal["insert-errors", "records-lost"]


class Trouble(msgspec.Struct):
    kind: Kind
    stream: str
    last_error: str
    last_at: datetime


def record(database: Database, kind: Kind, stream: str, error: str) -> None:
    database.insert("troubles", [{"Kind": kind, "Stream": stream, "Error": error}])


def try_to_record(database: Database, kind: Kind, stream: str, error: str) -> None:
    # If the whole server is down this fails too, and the watchdog sees that for itself.
    with suppress(DevstatsError):
        record(database.without_retries(), kind, stream, error)


def recent(database: Database) -> list[Trouble]:
    """An insert error passes in minutes. A loss stays in sight for a day."""
    return database.select(
        Trouble,
        """SELECT Kind, Stream, argMax(Error, FailedAt) AS LastError, max(FailedAt) AS LastAt
           FROM $db.troubles
           WHERE FailedAt > now() - toIntervalMinute(if(Kind = 'records-lost', 24 * 60, 5))
           GROUP BY Kind, Stream ORDER BY Kind, Stream""",
    )
