"""The one writer: a batch's rows, then its dead letters."""

import math
import time
from collections.abc import Callable
from typing import Self

from devstats.clickhouse import dead_letters, insert_errors
from devstats.contracts.records import Reject, Row
from devstats.contracts.streams import Stream
from devstats.errors import DevstatsError, Fatal, Refused
from devstats.loader.batch import Batch
from devstats.logs import correlated_threads
from devstats.servers import Servers

INSERTS_IN_FLIGHT = 4
NOTE_ERRORS_EVERY_SECONDS = 30


class Writer:
    def __init__(self, servers: Servers, stream: Stream, source: dead_letters.Source) -> None:
        self._database = servers.clickhouse
        self._batch_size = servers.settings.batch_size
        self._stream, self._source = stream, source
        self._inserts = correlated_threads(INSERTS_IN_FLIGHT)
        self._noted_at = -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # An insert that lands late is harmless: the engine keeps the highest Version.
        self._inserts.shutdown(wait=False, cancel_futures=True)

    def store(self, batch: Batch, check: Callable[[], None] = lambda: None) -> None:
        """Returns once every record of the batch is durable, as a row or a dead letter.

        `check` runs before the dead letters, which must not be filed under a wrong topic id.
        """
        rows = list(batch.rows.values())
        chunks = [rows[at : at + self._batch_size] for at in range(0, len(rows), self._batch_size)]
        errors: list[DevstatsError] = []
        for written, refused in self._inserts.map(lambda c: self._insert(c, errors), chunks):
            batch.counts.written += written
            batch.rejects += refused
        check()
        dead_letters.add(self._database, self._source, batch.rejects)
        batch.counts.rejected = len(batch.rejects)
        batch.counts.insert_errors = len(errors)
        if batch.counts.unaccounted:
            raise Fatal(f"Not every record is accounted for, so none is committed: {batch.counts}")

    def _insert(self, rows: list[Row], errors: list[DevstatsError]) -> tuple[int, list[Reject]]:
        """Halves a chunk that the server refuses, until the refused rows stand alone."""
        try:
            self._database.insert_lines(
                self._stream.table,
                list(self._stream.columns),
                [row[2] for row in rows],
                lambda error: self._note(error, errors),
            )
        except Refused as refusal:
            if len(rows) == 1:
                return 0, [Reject(rows[0][3], str(refusal))]
            half = len(rows) // 2
            first, second = self._insert(rows[:half], errors), self._insert(rows[half:], errors)
            return first[0] + second[0], first[1] + second[1]
        return len(rows), []

    def _note(self, error: DevstatsError, errors: list[DevstatsError]) -> None:
        if isinstance(error, Refused):
            return
        errors.append(error)
        if time.monotonic() - self._noted_at > NOTE_ERRORS_EVERY_SECONDS:
            self._noted_at = time.monotonic()
            insert_errors.record(self._database, self._stream.name, str(error))
