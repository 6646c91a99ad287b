"""The table `insert_errors`: how a writer's trouble reaches the watchdog."""

from contextlib import suppress
from dataclasses import replace

import msgspec

from devstats.clickhouse.database import Database
from devstats.errors import DevstatsError

RECENT_MINUTES = 5


class Recent(msgspec.Struct):
    stream: str
    last_error: str


def record(database: Database, stream: str, error: str) -> None:
    # If the whole server is down this fails too, and the watchdog sees that for itself.
    once = replace(database, patience=replace(database.patience, seconds=0))
    with suppress(DevstatsError):
        once.insert("insert_errors", [{"Stream": stream, "Error": error}])


def recent(database: Database) -> list[Recent]:
    return database.select(
        Recent,
        f"""SELECT Stream, argMax(Error, FailedAt) AS LastError FROM $db.insert_errors
            WHERE FailedAt > now() - INTERVAL {RECENT_MINUTES} MINUTE
            GROUP BY Stream ORDER BY Stream""",
    )
