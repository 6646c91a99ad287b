"""The one writer: a batch's rows, then its dead letters."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Self

from devstats.clickhouse import dead_letters, troubles
from devstats.clickhouse.dead_letters import Source
from devstats.contracts.records import Fetch, Reject, Row, StoredRecord
from devstats.contracts.streams import Stream, named
from devstats.errors import DevstatsError, Fatal, Refused
from devstats.kafka.cluster import Topic
from devstats.kafka.range_reader import read_at
from devstats.loader.batch import Batch
from devstats.logs import correlated_threads
from devstats.servers import Servers

INSERTS_IN_FLIGHT = 4
INSERTS_A_BATCH = 16
NOTE_ERRORS_EVERY_SECONDS = 30


ReadAgain = Callable[[Mapping[int, Iterable[int]]], Iterable[Fetch]]
Refusal = tuple[Row, str]


class Writer:
    """`read_again` finds the records, by partition and offset, behind rows that were refused."""

    def __init__(self, servers: Servers, source: Source, read_again: ReadAgain) -> None:
        self._database = servers.clickhouse
        self._batch_size = servers.settings.batch_size
        self.rows_a_batch = INSERTS_A_BATCH * self._batch_size
        self._stream, self._source, self._read_again = named(source.stream), source, read_again
        self._inserts = correlated_threads(INSERTS_IN_FLIGHT)
        self._noted_at = -math.inf

    @classmethod
    def of_topic(cls, servers: Servers, stream: Stream, topic: Topic) -> Self:
        read_again = partial(read_at, servers.kafka, servers.settings.replay_group(stream), topic)
        return cls(servers, Source(stream.name, topic.name, topic.id), read_again)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # An insert that lands late is harmless: the engine keeps the highest Version.
        self._inserts.shutdown(wait=False, cancel_futures=True)

    def store(self, batch: Batch, check: Callable[[Batch], None] = lambda _: None) -> None:
        """Returns once every record of the batch is durable, as a row or a dead letter.

        `check` runs before what must not be filed under a wrong topic id: dead letters and marks.
        """
        self._database.patience.raise_if_stopped()
        rows = list(batch.rows.values())
        chunks = [rows[at : at + self._batch_size] for at in range(0, len(rows), self._batch_size)]
        errors: list[DevstatsError] = []
        refusals: list[Refusal] = []
        for written, refused in self._inserts.map(lambda c: self._insert(c, errors), chunks):
            batch.counts.written += written
            refusals += refused
        batch.rejects += self._as_rejects(refusals)
        if batch.rejects or batch.marks is not None:
            check(batch)
        dead_letters.add(self._database, self._source, batch.rejects)
        batch.counts.rejected = len(batch.rejects)
        batch.counts.insert_errors = len(errors)
        if batch.counts.unaccounted:
            raise Fatal(f"Not every record is accounted for, so none is committed: {batch.counts}")

    def _insert(self, rows: list[Row], errors: list[DevstatsError]) -> tuple[int, list[Refusal]]:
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
                return 0, [(rows[0], str(refusal))]
            half = len(rows) // 2
            first, second = self._insert(rows[:half], errors), self._insert(rows[half:], errors)
            return first[0] + second[0], first[1] + second[1]
        return len(rows), []

    def _as_rejects(self, refusals: list[Refusal]) -> list[Reject]:
        places = defaultdict(list)
        for row, _ in refusals:
            places[row[3]].append(row[4])
        found = {
            (r.partition(), r.offset()): r for f in self._read_again(places) for r in f.records
        }
        # Should the log have dropped the record meanwhile, its row is kept in its place.
        return [
            Reject(found.get(row[3:], StoredRecord(*row[3:], row[2])), reason)
            for row, reason in refusals
        ]

    def _note(self, error: DevstatsError, errors: list[DevstatsError]) -> None:
        if isinstance(error, Refused):
            return
        errors.append(error)
        if time.monotonic() - self._noted_at > NOTE_ERRORS_EVERY_SECONDS:
            self._noted_at = time.monotonic()
            troubles.try_to_record(self._database, "insert-errors", self._stream.name, str(error))
