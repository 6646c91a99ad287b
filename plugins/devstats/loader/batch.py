"""A *batch* is the part of a window that is stored while the next part is decoded."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch, weight
from devstats.decoding.decoder import Chooser, Decoded, Decoder
from devstats.loader.choosers import NewestOnly
from devstats.loader.window import windows

MAX_BYTES = 20 * 2**20
LINGER_SECONDS = 5.0


@dataclass(frozen=True)
class Batch:
    chunks: list[Decoded]
    marks: Marks | None = None
    """Only a window's last batch has them: until it is stored, earlier records are not."""


def batches(
    fetches: Iterable[Fetch],
    decoder: Decoder,
    max_rows: int,
    linger: float = LINGER_SECONDS,
    chooser: Callable[[], Chooser] | None = NewestOnly,
) -> Iterator[Batch]:
    for window in windows(fetches, linger):
        # Holding records back pays only where one can supersede another.
        choose = chooser() if chooser and not decoder.stream.kind.is_history else None
        chunks: list[Decoded] = []
        rows = size = 0
        for records in window.newest_first() if choose else window.oldest_first():
            if rows >= max_rows or size >= MAX_BYTES:
                yield Batch(chunks)
                chunks, rows, size = [], 0, 0
            chunks.append(decoder.decode(records, choose))
            rows, size = rows + len(chunks[-1].rows), size + weight(records)
            del records
        yield Batch(chunks, window.marks)
