"""The columns that no field feeds: a snapshot's payload, and a fact's ids and arrival."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import polars as pl

from devstats.contracts.declaration import FACT, SNAPSHOT, Kind
from devstats.contracts.fields import LATEST_TIME
from devstats.contracts.names import fold
from devstats.contracts.records import Record, each, headers_of
from devstats.contracts.utf8 import as_text
from devstats.decoding import message_ids
from devstats.decoding.bodies import Bodies

KNOWN_SOURCES = ("DeveloperApi", "TalentSync", "Crm", "ExpirationJob")
CONTRACT_VERSION = "ContractVersion"


@dataclass(frozen=True)
class Chunk:
    """The records that are being decoded together."""

    records: Sequence[Record]
    payloads: pl.Series
    id_headers: Sequence[str]
    warn_of: Callable[[str, pl.Series], None]
    """Takes a field's name, and values of it that the contract does not know."""

    @cached_property
    def times(self) -> pl.Series:
        return kafka_times(self.records)

    @cached_property
    def headers(self) -> dict[str, pl.Series]:
        """By lower-case name. Of a repeated header, the last value that is not empty counts."""
        size = len(self.records)
        found: defaultdict[str, list[bytes | None]] = defaultdict(lambda: [None] * size)
        wanted: dict[str, list[bytes | None] | None] = {}
        for position, headers in enumerate(map(headers_of, self.records)):
            for name, value in headers:
                if name not in wanted:
                    wanted[name] = found[name.lower()] if self._is_wanted(name) else None
                if value and (column := wanted[name]):
                    column[position] = value
        return {name: pl.Series(column, dtype=pl.Binary) for name, column in found.items()}

    def _is_wanted(self, header: str) -> bool:
        return header.lower() in self.id_headers or fold(header) == fold(CONTRACT_VERSION)


def kafka_times(records: Sequence[Record]) -> pl.Series:
    """A record with no timestamp counts as published in 1970."""
    milliseconds = pl.Series(list(map(itemgetter(1), each(records, "timestamp"))), dtype=pl.Int64)
    microseconds = milliseconds.clip(0, int(LATEST_TIME.timestamp()) * 1000) * 1000
    return microseconds.cast(pl.Datetime("us", "UTC"))


def _snapshot(rows: pl.DataFrame, bodies: Bodies, chunk: Chunk) -> pl.DataFrame:
    times = rows["UpsertedAt"]
    if times.has_nulls():
        times = times.fill_null(chunk.times.gather(bodies.positions))
    return rows.with_columns(UpsertedAt=times, Payload=chunk.payloads.gather(bodies.positions))


def _fact(rows: pl.DataFrame, bodies: Bodies, chunk: Chunk) -> pl.DataFrame:
    chunk.warn_of("Source", rows["Source"].filter(~rows["Source"].is_in(KNOWN_SOURCES)))
    for name, versions in chunk.headers.items():
        if fold(name) == fold(CONTRACT_VERSION):
            texts = as_text(versions)
            chunk.warn_of(CONTRACT_VERSION, texts.filter(texts != "1"))
    offsets = pl.Series(each(chunk.records, "offset"), dtype=pl.Int64)
    places = message_ids.sources(bodies, chunk.headers, chunk.id_headers)
    return message_ids.identify(rows, places).with_columns(
        KafkaTime=chunk.times.gather(bodies.positions),
        KafkaOffset=offsets.gather(bodies.positions),
    )


COMPLETE: dict[Kind, Callable[[pl.DataFrame, Bodies, Chunk], pl.DataFrame]] = {
    SNAPSHOT: _snapshot,
    FACT: _fact,
}
