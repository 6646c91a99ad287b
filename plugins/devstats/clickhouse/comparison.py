"""Compares rows from the log with a range of the table, inside the server.

The rows travel as a query's external data, so nothing is written and no grant is needed.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Literal
from uuid import UUID

import msgspec
import xxhash
from clickhouse_connect.driver.external import ExternalData

from devstats.clickhouse.database import Database
from devstats.contracts.records import Row
from devstats.contracts.streams import PRICES, Stream

CHUNK_ROWS = 50_000
MAX_LISTED = 4 * CHUNK_ROWS
SORT_KEY = slice(2, 37)
# What stands in for `Payload` on both sides: the server has the same hash as `xxh3`.
payload_digest = xxhash.xxh3_64_intdigest

Kind = Literal["equal", "missing", "stale", "damaged", "ahead", "unlogged", "conflict"]


class Difference(msgspec.Struct, array_like=True, gc=False):
    key: str
    logged_version: int | None
    stored_version: int | None
    partition: int | None
    offset: int | None
    columns: list[str]


class Differences(msgspec.Struct):
    kind: Kind
    count: int
    listed: list[Difference]
    """All of them, but none of the `equal` and only so many of those that only the table has."""


def to_line(row: Row) -> bytes:
    """A line that sorts as the table does: ClickHouse orders a UUID by its second half first."""
    key, _, columns, partition, offset = row
    place = f'["{key[19:36]}{key[:18]}",{partition},{offset},'
    return b"%b%b\n" % (place.encode(), columns[1:])


def against_table(
    database: Database, stream: Stream, lines: Iterator[bytes]
) -> Iterator[Differences]:
    """Walks the sorted lines and the whole table together, a range of keys at a time."""
    types = {"SortKey": "String", "Partition": "Int32", "Offset": "Int64", **stream.columns}
    structure = [f"{n} {'UInt64' if n == 'Payload' else sql_type}" for n, sql_type in types.items()]
    after = None
    for chunk, up_to in _chunks(lines):
        log = ExternalData(
            file_name="log", data=b"".join(chunk), fmt="JSONCompactEachRow", structure=structure
        )
        in_range = " AND ".join(
            f"{stream.key[0]} {sign} toUUID('{UUID(limit)}')" if limit else "true"
            for sign, limit in ((">", after), ("<=", up_to))
        )
        yield from database.select(Differences, _query(stream, in_range), log)
        after = up_to


def _chunks(lines: Iterator[bytes]) -> Iterator[tuple[list[bytes], str | None]]:
    """Chunks that never split an id, each with its last id; None for the last chunk."""
    chunk = list(islice(lines, CHUNK_ROWS))
    for line in lines:
        last = chunk[-1][SORT_KEY]
        if line[SORT_KEY] == last:
            chunk.append(line)
        else:
            yield chunk, (last[17:] + b"-" + last[:17]).decode()
            chunk = [line, *islice(lines, CHUNK_ROWS - 1)]
    yield chunk, None


def _query(stream: Stream, in_range: str) -> str:
    """Pairs each logged row with the stored one, folds the pairs by key, and counts by kind."""
    version = stream.version_column
    compared = [name for name in stream.columns if name not in (*stream.key, version)]
    stored = ["xxh3(Payload) AS Payload" if name == "Payload" else name for name in stream.columns]
    keys = {f"K{number}": name for number, name in enumerate(stream.key)}
    either_key = [f"assumeNotNull(coalesce(l.{name}, s.{name})) AS {k}" for k, name in keys.items()]
    unequal_bits = [
        f"{2**bit} * NOT ifNull(l.{name} = s.{name}, l.{name} IS NULL AND s.{name} IS NULL)"
        for bit, name in enumerate(compared)
    ]
    if stream is PRICES:
        # Retention takes an object's oldest facts first, so from there on the log should have all.
        key_text, known = "concat(K0, K2, K1)", "min(Logged) OVER (PARTITION BY K0)"
        unexplained = f"Logged IS NULL AND Stored >= {known}"
        content = f"cityHash64(tuple(l.{', l.'.join(compared)}))"
    else:
        # A resend has its own Kafka timestamp, so perhaps another UpsertedAt: no conflict.
        key_text, unexplained, content = "toString(K0)", "Stored > Logged", "l.Payload"
    return f"""
        WITH stored AS (
            SELECT {", ".join(stored)} FROM $db.{stream.table} FINAL WHERE {in_range}
        ), pairs AS (
            SELECT {", ".join(either_key)},
                l.{version} AS LogVersion, s.{version} AS TableVersion,
                ifNull(l.{version}, -1) AS Rank, l.Partition AS Partition, l.Offset AS Offset,
                toUInt64(({") + (".join(unequal_bits)})) AS Unequal, ifNull({content}, 0) AS Content
            FROM stored AS s
            FULL JOIN log AS l ON {" AND ".join(f"l.{name} = s.{name}" for name in stream.key)}
        ), folded AS (
            SELECT {", ".join(keys)}, max(LogVersion) AS Logged, any(TableVersion) AS Stored,
                argMax((Partition, Offset, Unequal), (Rank, Unequal = 0, Offset)) AS Best,
                argMax(Content, (Rank, Content)) != argMin(Content, (-Rank, Content)) AS Conflict
            FROM pairs GROUP BY {", ".join(keys)}
        ), judged AS (
            SELECT *, multiIf(
                Stored IS NULL, 'missing',
                {unexplained}, 'ahead',
                Logged IS NULL, 'unlogged',
                Stored < Logged, 'stale',
                Best.3 != 0, 'damaged',
                'equal') AS Verdict
            FROM folded
        )
        SELECT Kind, count() AS Count, groupArrayIf({MAX_LISTED})(
            ({key_text}, Logged, Stored, Best.1, Best.2,
             arrayMap(bit -> {compared}[bit + 1], bitPositionsToArray(Best.3))),
            Kind != 'equal') AS Listed
        FROM judged ARRAY JOIN if(Conflict, [Verdict, 'conflict'], [Verdict]) AS Kind
        GROUP BY Kind"""
