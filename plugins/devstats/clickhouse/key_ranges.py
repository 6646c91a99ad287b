"""Reads a stream's table a range of ids at a time, so that memory does not grow with the table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import polars as pl
import xxhash

from devstats.clickhouse import table_stats
from devstats.clickhouse.catalog import Table
from devstats.clickhouse.database import Database, quoted
from devstats.clickhouse.projection import projection
from devstats.contracts.declaration import Column, Stream
from devstats.contracts.utf8 import as_text
from devstats.runtime.logs import correlated_threads

ROWS_A_RANGE = 20_000
SAMPLES_A_RANGE = 32


@dataclass(frozen=True)
class KeyRange:
    """The ids above `after`, up to and with `last`. None is no limit."""

    after: str | None
    last: str | None

    def sql(self, column: str) -> str:
        limits = ((">", self.after), ("<=", self.last))
        return (
            " AND ".join([f"{column} {sign} toUUID('{id_}')" for sign, id_ in limits if id_])
            or "true"
        )


def sort_key(ids: pl.Series) -> pl.Series:
    """Text that sorts as ClickHouse sorts a UUID: by its second half first."""
    return ids.str.slice(19) + ids.str.slice(0, 18)


def sample_step() -> int:
    """One row in this many is sampled to find where ranges should end."""
    return max(1, ROWS_A_RANGE // SAMPLES_A_RANGE)


def sample_ids(database: Database, stream: Stream, table: Table) -> pl.Series:
    if table_stats.stored_rows(database, table.name) <= ROWS_A_RANGE:
        return pl.Series(dtype=pl.String)
    key = [stream.columns[name] for name in stream.kind.key]
    sql = f"""SELECT toString({key[0].name}) FROM {projection(stream, table, key, final=False)}
              WHERE cityHash64({", ".join(stream.kind.key)}) % {sample_step()} = 0"""
    return database.frame(sql).to_series().cast(pl.String)


def split(samples: Iterable[pl.Series]) -> list[KeyRange]:
    """Ranges in which none of the sampled sources has much more than `ROWS_A_RANGE` rows."""
    every = ROWS_A_RANGE // sample_step()
    tagged = [
        pl.DataFrame({"Id": ids, "Key": sort_key(ids), "Of": n})
        for n, ids in enumerate(samples)
        if len(ids)
    ]
    ends: list[str] = []
    seen: dict[int, int] = {}
    for id_, _, source in pl.concat(tagged).sort("Key").rows() if tagged else ():
        seen[source] = seen.get(source, 0) + 1
        if seen[source] >= every and id_ not in ends[-1:]:
            ends.append(id_)
            seen.clear()
    return [KeyRange(after, last) for after, last in pairwise([None, *ends, None])]


def read(
    database: Database, stream: Stream, table: Table, condition: str, *, whole_payload: bool = False
) -> pl.DataFrame:
    """The rows as the decoder would give them, but with `Payload` as its digest unless asked."""

    def selected(column: Column) -> str:
        name = f"stored.{quoted(column.name)}"
        if column.name == "Payload" and not whole_payload:
            return f"xxh3({name})"
        return f"toString({name})" if column.type.family == "guid" else name

    columns = stream.columns.values()
    listed = ", ".join(f"{selected(column)} AS c{number}" for number, column in enumerate(columns))
    rows = database.frame(
        f"SELECT {listed} FROM {projection(stream, table, columns)} AS stored WHERE {condition}"
    )
    rows.columns = list(stream.columns)
    texts = [as_text(column) for column in rows if column.dtype == pl.Binary]
    return rows.with_columns(*texts, pl.col(pl.Int16).cast(pl.Int64))


def read_ahead(
    database: Database, stream: Stream, table: Table, ranges: Iterable[KeyRange]
) -> Iterator[pl.DataFrame]:
    """Each range's rows. The server works on the next range while the caller has this one."""
    with correlated_threads(1) as thread:
        reading = None
        for key_range in ranges:
            database.budget.raise_if_stopped()
            ready = reading.result() if reading else None
            reading = thread.submit(
                read, database, stream, table, key_range.sql(stream.kind.key[0])
            )
            if ready is not None:
                yield ready
        if reading:
            yield reading.result()


def with_digests(rows: pl.DataFrame) -> pl.DataFrame:
    """Replaces `Payload` by the 64-bit hash that the server computes as `xxh3`."""
    if "Payload" not in rows.columns:
        return rows
    digests = list(map(xxhash.xxh3_64_intdigest, rows["Payload"].cast(pl.Binary).to_list()))
    return rows.with_columns(Payload=pl.Series(digests, dtype=pl.UInt64))


def newest(stream: Stream, rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each key. A table that devstats did not create may have several."""
    kind = stream.kind
    return rows.sort(kind.version_column, kind.time_column).unique(kind.key, keep="last")
