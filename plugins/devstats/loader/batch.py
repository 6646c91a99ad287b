"""The bounded buffer that keeps each key's highest Version."""

import time
from collections.abc import Iterable, Iterator

from devstats.contracts.counts import Counts
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch, Reject, Row, Unreadable

MAX_ROWS = 64_000
MAX_BYTES = 48 * 2**20


class Batch:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.ties: list[Row] = []
        """Rows displaced by another of the same Version and different content."""
        self.rejects: list[Reject] = []
        self.marks: Marks = {}
        self.counts = Counts()
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        held = len(self.rows) + len(self.ties) + len(self.rejects)
        return held >= MAX_ROWS or self._bytes >= MAX_BYTES

    def add(self, fetch: Fetch, decoder: Decoder) -> None:
        rows, counts, decode = self.rows, self.counts, decoder.decode
        size, superseded, nulled_before = 0, 0, decoder.nulled_values
        for record in fetch.records:
            if (value := record.value()) is None:
                counts.tombstones += 1
                continue
            try:
                row = decode(record, value)
            except Unreadable as fault:
                self.rejects.append(Reject(record, str(fault)))
                size += len(value)
                continue
            held = rows.setdefault(row[0], row)
            if held is row:
                size += len(row[2])
                continue
            superseded += 1
            if row[1] > held[1]:
                rows[row[0]] = row
                size += len(row[2]) - len(held[2])
            elif row[1] == held[1] and row[2] != held[2]:
                rows[row[0]] = row
                size += len(row[2])
                self.ties.append(held)
        self._bytes += size
        self.marks |= fetch.marks
        counts.read += len(fetch.records)
        counts.superseded += superseded
        counts.nulled += decoder.nulled_values - nulled_before


def batches(fetches: Iterable[Fetch], decoder: Decoder, linger: float = 5) -> Iterator[Batch]:
    """A batch closes when it is full, a partition ends or `linger` seconds have passed."""
    batch, opened_at = Batch(), time.monotonic()
    for fetch in fetches:
        batch.add(fetch, decoder)
        if batch.is_full or fetch.ends_partition or time.monotonic() - opened_at >= linger:
            yield batch
            batch, opened_at = Batch(), time.monotonic()
    if batch.counts.read or batch.marks:
        yield batch
