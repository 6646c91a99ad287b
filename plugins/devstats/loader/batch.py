"""Decodes a window from its end, so that a superseded record is seldom more than parsed."""

import math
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
    ties: list[Row] = field(default_factory=list)
    """Rows that gave way to a later record of the same key and Version."""
    rejects: list[Reject] = field(default_factory=list)
    counts: Counts = field(default_factory=Counts)
    marks: Marks | None = None
    """Only a window's last batch has them: until it is stored, earlier records are not."""


def batches(
    fetches: Iterable[Fetch], decoder: Decoder, max_rows: int, linger: float = 5
) -> Iterator[Batch]:
    # Holding records back pays only where one can supersede another.
    max_records = math.inf if decoder.supersedes else max_rows
    for window in windows(fetches, max_records, linger):
        newest: dict[str, int] = {}
        batch = _take(window.records, decoder, newest, max_rows)
        while window.records:
            yield batch
            batch = _take(window.records, decoder, newest, max_rows)
        batch.marks = window.marks
        yield batch


def _take(records: list[Record], decoder: Decoder, newest: dict[str, int], max_rows: int) -> Batch:
    """Takes records off the end of the list. `newest` has the highest Version taken of each key."""
    batch, size = Batch(), 0
    rows, counts, decode = batch.rows, batch.counts, decoder.decode
    records_before, nulled_before, superseded = len(records), decoder.nulled_values, 0
    while records and len(rows) < max_rows and size < MAX_BYTES:
        record = records.pop()
        if (value := record.value()) is None:
            counts.tombstones += 1
            continue
        try:
            row = decode(record, value, newest)
        except Unreadable as fault:
            batch.rejects.append(Reject(record, str(fault)))
            size += len(value) + BYTES_A_REJECT
            continue
        if row is None:
            superseded += 1
            continue
        key, version, line, _, _ = row
        size += len(line)
        if newest.get(key) == version:
            batch.ties.append(row)
            superseded += 1
            continue
        superseded += key in rows
        rows[key], newest[key] = row, version
    counts.read = records_before - len(records)
    counts.superseded = superseded
    counts.nulled = decoder.nulled_values - nulled_before
    return batch
