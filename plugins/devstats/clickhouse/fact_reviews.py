"""The table `fact_reviews`, with which the health check need not read every fact each minute.

A *review* looks for gaps and anomalies among the facts, and notes the objects that have any. The
next one looks only at those objects, and at objects with a fact that was stored since.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from devstats.clickhouse import table_stats
from devstats.clickhouse.database import Database
from devstats.clickhouse.table_stats import Size
from devstats.clickhouse.views import Views
from devstats.errors import Fatal

# Up to this many facts, reading them all takes no longer than keeping notes.
FEW_FACTS = 200_000
# Deleted or changed snapshots can make old facts doubtful, so all are read again this often.
WHOLE_EVERY_SECONDS = 6 * 3600
# An insert is stamped when it begins, and may be seen only this much later.
INSERT_SECONDS = 15


@dataclass(frozen=True)
class Review:
    size: Size
    objects: str | None
    """A query for the ids of the objects that can have a gap or an anomaly. None is all."""


def review(database: Database, views: Views) -> Review:
    stream = views.mapping.prices
    if (rows := table_stats.stored_rows(database, stream.table)) <= FEW_FACTS:
        return Review(table_stats.size(database, stream), None)
    table_id = views.tables[stream.table].uuid
    notes = f"FROM $db.fact_reviews FINAL WHERE TableId = '{table_id}'"
    # Without the right to insert, the notes stay as a process that has it last left them.
    with suppress(Fatal):
        _take_notes(database, views, table_id, notes)
    if (newest := _last(database, notes)) is None:
        return Review(table_stats.size(database, stream), None)
    return Review(Size(rows, newest.newest), f"SELECT arrayJoin(Doubtful) {notes}")


@dataclass(frozen=True)
class _Notes:
    since: int
    whole_at: int
    is_due_whole: bool
    newest: datetime | None


def _last(database: Database, notes: str) -> _Notes | None:
    sql = f"""SELECT toUnixTimestamp(ReviewedAt) - {INSERT_SECONDS} AS Since, Newest,
                     toUnixTimestamp(r.WholeAt) AS WholeAt,
                     toBool(r.WholeAt < now() - {WHOLE_EVERY_SECONDS}) AS IsDueWhole
              FROM (SELECT * {notes}) AS r"""
    return next(iter(database.select(_Notes, sql)), None)


def _take_notes(database: Database, views: Views, table_id: str, notes: str) -> None:
    facts, last = f"FROM $db.{views.mapping.prices.table}", _last(database, notes)
    objects, whole_at, newest = None, "now()", f"SELECT max(ChangedAt) {facts}"
    if last and not last.is_due_whole:
        facts += f" WHERE StoredAt >= {last.since}"
        objects = f"SELECT arrayJoin(Doubtful) {notes} UNION ALL SELECT PropertyObjectId {facts}"
        whole_at = str(last.whole_at)
        newest = (
            f"SELECT max(At) FROM (SELECT Newest AS At {notes} UNION ALL SELECT ChangedAt {facts})"
        )
    database.execute(
        f"""INSERT INTO $db.fact_reviews $insert_settings
            SELECT '{table_id}', now(), {whole_at}, ({newest}), groupUniqArray(Id)
            FROM ({views.query("_doubtful_objects", objects)})"""
    )
