"""Gathers records undecoded, so that they can be taken newest first."""

import time
from collections.abc import Iterable, Iterator, Sequence

from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch, Record, headers_of

MAX_BYTES = 144 * 2**20
# What the driver's message costs besides its content.
BYTES_A_RECORD = 230


class Window:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.marks: Marks = {}
        self.bytes = 0
        self.opened_at = time.monotonic()

    def add(self, fetch: Fetch) -> None:
        self.records += fetch.records
        self.marks |= fetch.marks
        self.bytes += _weight(fetch.records)


def windows(fetches: Iterable[Fetch], max_records: float, linger: float) -> Iterator[Window]:
    """A window closes when it is full, the reader says so or `linger` seconds have passed."""
    window = Window()
    for fetch in fetches:
        window.add(fetch)
        is_full = len(window.records) >= max_records or window.bytes >= MAX_BYTES
        if is_full or fetch.closes_window or time.monotonic() - window.opened_at >= linger:
            yield window
            window = Window()
    if window.records or window.marks:
        yield window


def _weight(records: Sequence[Record]) -> int:
    """Every value counts. Keys and headers are slow to read, so one record's stand for all."""
    if not records:
        return 0
    sample = records[0]
    headers = sum(len(name) + len(value or b"") for name, value in headers_of(sample))
    return sum(map(len, records)) + len(records) * (
        BYTES_A_RECORD + len(sample.key() or b"") + headers
    )
