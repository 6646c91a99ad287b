"""The one commit path: rows, dead letters, then offsets, batch after batch in order."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress

from devstats.errors import DevstatsError, Stopped
from devstats.loader.batch import Batch
from devstats.loader.writer import Writer
from devstats.logs import correlated_threads

KEEP_ALIVE_SECONDS = 0.5
SECONDS_TO_FINISH = 2


def load(
    batches: Iterable[Batch],
    writer: Writer,
    *,
    check: Callable[[Batch], None],
    commit: Callable[[Batch], None],
    keep_alive: Callable[[], None] = lambda: None,
) -> None:
    """Decodes a batch while the one before it is stored.

    `check` raises if a stored batch must not be committed; it runs on the storing thread.
    `commit` and `keep_alive` run on the caller's, which owns the consumer.
    """

    def store(batch: Batch) -> Batch:
        writer.store(batch, lambda: check(batch))
        return batch

    def once_stored(storing: Future[Batch]) -> Batch:
        while wait([storing], KEEP_ALIVE_SECONDS).not_done:
            keep_alive()
        return storing.result()

    thread, storing = correlated_threads(1), None
    try:
        for batch in batches:
            stored = once_stored(storing) if storing else None
            storing = thread.submit(store, batch)
            if stored:
                commit(stored)
            del stored
        if storing:
            last, storing = once_stored(storing), None
            commit(last)
    except Stopped:
        if storing:
            with suppress(DevstatsError, TimeoutError):
                commit(storing.result(SECONDS_TO_FINISH))
        raise
    finally:
        thread.shutdown(wait=False)
