"""A *window* is a stretch of the log that is stored under one commit, and fits in memory."""

import math
import time
from collections.abc import Iterable, Iterator
from itertools import chain

from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch, Record, weight

MAX_BYTES = 88 * 2**20
# Records are decoded by the column, this many together.
CHUNK_RECORDS, CHUNK_BYTES = 10_000, 10 * 2**20


class Window:
    """Reads as it is iterated, until it is full, the reader closes it or its time is up."""

    def __init__(self, fetches: Iterable[Fetch], closes_at: float) -> None:
        self.marks: Marks = {}
        self._fetches, self._closes_at = fetches, closes_at

    def oldest_first(self) -> Iterator[list[Record]]:
        """The records in chunks."""
        chunk: list[Record] = []
        size = chunk_size = 0
        for fetch in self._fetches:
            self.marks |= fetch.marks
            chunk += fetch.records
            chunk_size += weight(fetch.records)
            if len(chunk) >= CHUNK_RECORDS or chunk_size >= CHUNK_BYTES:
                yield from _split(chunk)
                chunk, size, chunk_size = [], size + chunk_size, 0
            is_full = size + chunk_size >= MAX_BYTES
            if is_full or fetch.closes_window or time.monotonic() >= self._closes_at:
                break
        if chunk:
            yield chunk

    def newest_first(self) -> Iterator[list[Record]]:
        """The same chunks from the last to the first. Within each, records keep their order."""
        held = list(self.oldest_first())
        # Popped, so that memory is freed as the chunks are stored.
        while held:
            yield held.pop()


def _split(records: list[Record]) -> Iterator[list[Record]]:
    """Into even parts, if one fetch has made it twice as large as a chunk should be."""
    size = math.ceil(len(records) / max(1, len(records) // CHUNK_RECORDS))
    return (records[first : first + size] for first in range(0, len(records), size))


def windows(fetches: Iterable[Fetch], linger: float) -> Iterator[Window]:
    """Each must be read to its end before the next is asked for."""
    fetches, opened_at = iter(fetches), time.monotonic()
    for first in fetches:
        yield Window(chain([first], fetches), opened_at + linger)
        opened_at = time.monotonic()
