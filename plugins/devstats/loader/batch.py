"""Decodes a window from its end, so that a superseded record is seldom more than parsed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from devstats.contracts.counts import Counts
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch, Record, Reject, Row, Unreadable
from devstats.loader.window import windows

MAX_BYTES = 32 * 2**20
BYTES_A_REJECT = 500


@dataclass
class Batch:
    rows: dict[str, Row] = field(default_factory=dict)
    ties: dict[bytes, Row] = field(default_factory=dict)
    """Rows that gave way to a later one of the same key and Version, by their content."""
    rejects: list[Reject] = field(default_factory=list)
    counts: Counts = field(default_factory=Counts)
    marks: Marks | None = None
    """Only a window's last batch has them: until it is stored, earlier records are not."""

    def supersede(self, row: Row, by_version: int) -> None:
        self.counts.superseded += 1
        if row[1] == by_version:
            self.ties[row[2]] = row


def batches(
    fetches: Iterable[Fetch], decoder: Decoder, max_rows: int, linger: float = 5
) -> Iterator[Batch]:
    for window in windows(fetches, linger):
        # Holding records back pays only where one can supersede another.
        records = window.newest_first() if decoder.supersedes else window.oldest_first()
        newest: dict[str, int] = {}
        batch = Batch()
        while _fill(batch, records, decoder, newest, max_rows):
            yield batch
            batch = Batch()
        batch.marks = window.marks
        yield batch


def _fill(
    batch: Batch, records: Iterator[Record], decoder: Decoder, newest: dict[str, int], max_rows: int
) -> bool:
    """True if the batch filled up. `newest` has each Id's highest Version in the window so far."""
    rows, counts, decode = batch.rows, batch.counts, decoder.decode
    size, nulled_before = 0, decoder.nulled_values
    for record in records:
        counts.read += 1
        if (value := record.value()) is None:
            counts.tombstones += 1
            continue
        try:
            row = decode(record, value, newest)
        except Unreadable as fault:
            batch.rejects.append(Reject(record, str(fault)))
            size += len(value) + BYTES_A_REJECT
        else:
            if row is None:
                counts.superseded += 1
                continue
            key, version, line, _, _ = row
            size += len(line)
            loser = row if newest.get(key) == version else rows.get(key)
            if loser is not row:
                rows[key] = row
                if decoder.supersedes:
                    newest[key] = version
            if loser:
                batch.supersede(loser, version)
        if len(rows) == max_rows or size >= MAX_BYTES:
            break
    counts.nulled = decoder.nulled_values - nulled_before
    return len(rows) == max_rows or size >= MAX_BYTES
