"""A window: a stretch of the log that is stored under one commit, and fits in memory."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch, Record, headers_of

MAX_BYTES = 144 * 2**20
# What the driver's message costs besides its content.
BYTES_A_RECORD = 230
SAMPLE_EVERY = 31


class Window:
    """Reads as it is iterated, until it is full, the reader closes it or its time is up."""

    def __init__(self, fetches: Iterable[Fetch], closes_at: float) -> None:
        self.marks: Marks = {}
        self._fetches, self._closes_at = fetches, closes_at

    def oldest_first(self) -> Iterator[Record]:
        return chain.from_iterable(self._read())

    def newest_first(self) -> Iterator[Record]:
        held = list(self._read())
        # Popped, so that memory is freed as the records are taken.
        return chain.from_iterable(reversed(held.pop()) for _ in range(len(held)))

    def _read(self) -> Iterator[Sequence[Record]]:
        size = 0
        for fetch in self._fetches:
            self.marks |= fetch.marks
            size += _weight(fetch.records)
            yield fetch.records
            if size >= MAX_BYTES or fetch.closes_window or time.monotonic() >= self._closes_at:
                return


def windows(fetches: Iterable[Fetch], linger: float) -> Iterator[Window]:
    """Each must be read to its end before the next is asked for."""
    fetches, opened_at = iter(fetches), time.monotonic()
    for first in fetches:
        yield Window(chain([first], fetches), opened_at + linger)
        opened_at = time.monotonic()


def _weight(records: Sequence[Record]) -> int:
    """Every value counts. Keys and headers are slow to read, so a sample's stand for all."""
    sample = records[::SAMPLE_EVERY]
    sampled = sum(len(record.key() or b"") for record in sample) + sum(
        len(name) + len(value or b"") for record in sample for name, value in headers_of(record)
    )
    besides_the_value = BYTES_A_RECORD + sampled // max(len(sample), 1)
    return sum(map(len, records)) + len(records) * besides_the_value
