"""The one commit path: rows, dead letters, then offsets, batch after batch in order."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress

from devstats.contracts.counts import Counts
from devstats.contracts.offsets import Marks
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
    commit: Callable[[Marks, Counts], None],
    keep_alive: Callable[[], None] = lambda: None,
) -> None:
    """Decodes a batch while the one before it is stored.

    `check` raises if a stored batch must not be committed; it runs on the storing thread.
    `commit` and `keep_alive` run on the caller's, which owns the consumer.
    """
    settle = _committer(commit)

    def store(batch: Batch) -> Batch:
        writer.store(batch, check)
        return batch

    def once_stored(storing: Future[Batch]) -> Batch:
        keep_alive()
        while wait([storing], KEEP_ALIVE_SECONDS).not_done:
            keep_alive()
        return storing.result()

    thread, storing = correlated_threads(1), None
    try:
        for batch in batches:
            stored = once_stored(storing) if storing else None
            storing = thread.submit(store, batch)
            if stored:
                settle(stored)
            del stored
        if storing:
            last, storing = once_stored(storing), None
            settle(last)
    except Stopped:
        if storing:
            with suppress(DevstatsError, TimeoutError):
                settle(storing.result(SECONDS_TO_FINISH))
        raise
    finally:
        thread.shutdown(wait=False)


def _committer(commit: Callable[[Marks, Counts], None]) -> Callable[[Batch], None]:
    """Takes each stored batch, and commits when the last of a window comes."""
    uncommitted = Counts()

    def settle(stored: Batch) -> None:
        nonlocal uncommitted
        uncommitted += stored.counts
        if stored.marks is not None:
            commit(stored.marks, uncommitted)
            uncommitted = Counts()

    return settle
