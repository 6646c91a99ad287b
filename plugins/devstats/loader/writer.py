"""The one writer: a batch's rows and removals, then its dead letters."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import polars as pl

from devstats.clickhouse import dead_letters, load_errors
from devstats.clickhouse.dead_letters import Source
from devstats.contracts.counts import Counts
from devstats.contracts.offsets import Witness
from devstats.contracts.records import Record, Reject, each
from devstats.decoding.decoder import POSITION, Decoded
from devstats.errors import DevstatsError, Fatal, Refused, TooLarge
from devstats.loader.batch import Batch
from devstats.loader.binding import Binding
from devstats.runtime.logs import correlated_threads

INSERTS_IN_FLIGHT = 4
INSERTS_A_BATCH = 8
NOTE_ERRORS_EVERY_SECONDS = 30


@dataclass(frozen=True)
class Stored:
    counts: Counts
    rejects: list[Reject]
    witnesses: dict[int, Witness]
    """A row that was written, for each partition that gave one."""


@dataclass(frozen=True)
class _Written:
    rows: int
    refused: list[Reject]
    witnesses: dict[int, Witness]


class Writer:
    def __init__(self, binding: Binding, source: Source) -> None:
        self._binding, self._source, self._database = binding, source, binding.servers.clickhouse
        self._batch_size = binding.servers.settings.batch_size
        self.rows_a_batch = INSERTS_A_BATCH * self._batch_size
        self._decoder = binding.decoder()
        self._inserts = correlated_threads(INSERTS_IN_FLIGHT)
        self._refused_ids: set[str] = set()
        """The Ids of this window's refused rows."""
        self._errors: list[DevstatsError] = []
        self._noted_at = -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # An insert that lands late is harmless: the engine keeps the row that should stand.
        self._inserts.shutdown(wait=False, cancel_futures=True)

    def store(self, batch: Batch, check: Callable[[Stored], None] = lambda _: None) -> Stored:
        """Returns once every record of the batch is durable, or superseded by one that is.

        `check` runs before what must not be filed under a wrong topic id: dead letters and marks.
        """
        self._database.budget.raise_if_stopped()
        chosen = self._write(batch.chunks)
        revived = self._revive(batch.chunks)
        second_choice = self._write(revived)
        for chunk in batch.chunks if not self._binding.stream.kind.is_history else ():
            if len(chunk.removals):
                stream = pl.lit(self._source.stream)
                self._database.insert("removals", chunk.removals.with_columns(Stream=stream))

        rejects = [reject for chunk in batch.chunks for reject in chunk.rejects]
        rejects += chosen.refused + second_choice.refused
        errors, self._errors = self._errors, []
        counts = Counts(
            read=sum(len(chunk.records) for chunk in batch.chunks),
            written=chosen.rows + second_choice.rows,
            superseded=sum(len(chunk.passed_over) for chunk in batch.chunks)
            - sum(len(chunk.records) for chunk in revived),
            rejected=len(rejects),
            tombstones=sum(chunk.tombstones for chunk in batch.chunks),
            nulled=sum(chunk.nulled for chunk in batch.chunks),
            insert_errors=len(errors),
        )
        if counts.unaccounted:
            raise Fatal(f"Not every record is accounted for, so none is committed: {counts}")
        stored = Stored(counts, rejects, second_choice.witnesses | chosen.witnesses)
        if rejects or batch.marks is not None:
            check(stored)
        dead_letters.add(self._database, self._source, rejects)
        if batch.marks is not None:
            self._refused_ids.clear()
        return stored

    def _revive(self, chunks: Sequence[Decoded]) -> list[Decoded]:
        """Decodes the snapshots that gave way to a row which the server then refused."""
        revived = []
        for chunk in chunks if self._refused_ids else ():
            ids = pl.col(self._binding.stream.id_column.name)
            positions = chunk.passed_over.filter(ids.is_in(list(self._refused_ids)))[POSITION]
            if len(positions):
                revived.append(self._decoder.decode([chunk.records[at] for at in positions]))
        return revived

    def _write(self, chunks: Sequence[Decoded]) -> _Written:
        records: list[Record] = []
        parts = []
        for chunk in chunks:
            parts.append(chunk.rows.with_columns(chunk.rows[POSITION] + len(records)))
            records += chunk.records
        if not parts or (rows := pl.concat(parts)).is_empty():
            return _Written(0, [], {})
        # Of even size, since a last insert of a few rows would cost as much as a full one.
        size = math.ceil(len(rows) / math.ceil(len(rows) / self._batch_size))
        refusals: dict[int, str] = {}
        for refused in self._inserts.map(self._insert, rows.iter_slices(size)):
            refusals |= refused
        if refusals:
            is_refused = pl.col(POSITION).is_in(list(refusals))
            self._refused_ids.update(rows.filter(is_refused)[self._binding.stream.id_column.name])
            rows = rows.filter(~is_refused)
        rejects = [Reject(records[position], reason) for position, reason in refusals.items()]
        return _Written(len(rows), rejects, self._witnesses(rows, records))

    def _insert(self, rows: pl.DataFrame) -> dict[int, str]:
        """Halves what the server refuses until the refused rows stand alone, and returns why."""
        try:
            columns = pl.DataFrame([column for column in rows if column.name != POSITION])
            self._database.insert(self._binding.table.name, columns, self._note)
        except Refused as refusal:
            if len(rows) == 1:
                return {rows[POSITION][0]: str(refusal)}
            return self._insert(rows[: len(rows) // 2]) | self._insert(rows[len(rows) // 2 :])
        return {}

    def _witnesses(self, rows: pl.DataFrame, records: Sequence[Record]) -> dict[int, Witness]:
        stream = self._binding.stream
        partitions = pl.Series(each(records, "partition"), dtype=pl.Int32).gather(rows[POSITION])
        ids, versions = rows[stream.id_column.name], rows[stream.version_column.name]
        lasts = partitions.is_last_distinct().arg_true()
        return {partitions[at]: Witness(ids[at], versions[at]) for at in lasts}

    def _note(self, error: DevstatsError) -> None:
        if isinstance(error, Refused | TooLarge):
            return
        self._errors.append(error)
        if time.monotonic() - self._noted_at > NOTE_ERRORS_EVERY_SECONDS:
            self._noted_at = time.monotonic()
            # If the whole server is down this fails too, and the health check sees that itself.
            with suppress(DevstatsError):
                database = self._database.without_retries()
                load_errors.record(database, "insert-errors", self._source.stream, str(error))
