"""The table `troubles`: how the errors that a loader meets reach the health check."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from devstats.clickhouse.database import Database

Kind = Literal["insert-errors", "records-lost"]


@dataclass(frozen=True)
class LoadError:
    kind: Kind
    stream: str
    last_error: str
    last_at: datetime


def record(database: Database, kind: Kind, stream: str, error: str) -> None:
    database.insert_row("troubles", {"Kind": kind, "Stream": stream, "Error": error})


def recent(database: Database) -> list[LoadError]:
    """An insert error passes in minutes. A loss stays in sight for as long as it is kept."""
    return database.select(
        LoadError,
        """SELECT Kind, Stream, argMax(Error, FailedAt) AS LastError, max(FailedAt) AS LastAt
           FROM $db.troubles
           WHERE Kind = 'records-lost' OR FailedAt > now() - toIntervalMinute(5)
           GROUP BY Kind, Stream ORDER BY Kind, Stream""",
    )
