"""The one commit path: rows, dead letters, then offsets, batch after batch in order."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace

from devstats.contracts.counts import Counts
from devstats.contracts.offsets import Marks, Witness
from devstats.contracts.records import Fetch
from devstats.errors import DevstatsError, Stopped
from devstats.kafka.cluster import Topic
from devstats.loader.batch import LINGER_SECONDS, Batch, batches
from devstats.loader.binding import Binding
from devstats.loader.writer import Stored, Writer
from devstats.runtime.logs import correlated_threads

KEEP_ALIVE_SECONDS = 0.5
IDLE_CHECK_SECONDS = 5
SECONDS_TO_FINISH = 2

type Commit = Callable[[Marks, Counts], None]


def load(
    binding: Binding,
    topic: Topic,
    fetches: Iterable[Fetch],
    commit: Commit,
    *,
    linger: float = LINGER_SECONDS,
    keep_alive: Callable[[], None] = lambda: None,
) -> None:
    """Decodes a batch while the one before it is stored.

    `commit` is called for each window once it is stored. It and `keep_alive` run on the caller's
    thread, which owns the consumer.
    """

    def once_stored(storing: Future[_Finished | None]) -> _Finished | None:
        keep_alive()
        while wait([storing], KEEP_ALIVE_SECONDS).not_done:
            keep_alive()
        return storing.result()

    def settle(finished: _Finished | None) -> None:
        if finished:
            commit(finished.marks, finished.counts)

    thread, storing = correlated_threads(1), None
    with Writer(binding, binding.source(topic)) as writer:
        keeper = _WindowKeeper(binding, topic, writer)
        try:
            for batch in batches(fetches, binding.decoder(), writer.rows_a_batch, linger):
                finished = once_stored(storing) if storing else None
                storing = thread.submit(keeper.store, batch)
                del batch
                settle(finished)
            if storing:
                finished, storing = once_stored(storing), None
                settle(finished)
        except Stopped:
            if storing:
                with suppress(DevstatsError, TimeoutError):
                    settle(storing.result(SECONDS_TO_FINISH))
            raise
        finally:
            thread.shutdown(wait=False)


@dataclass(frozen=True)
class _Finished:
    """A window that is stored whole."""

    marks: Marks
    counts: Counts


class _WindowKeeper:
    """Stores batches in order, and checks at each window's end that it may be committed."""

    def __init__(self, binding: Binding, topic: Topic, writer: Writer) -> None:
        self._binding, self._topic, self._writer = binding, topic, writer
        self._counts = Counts()
        self._committed: dict[int, Witness] = {}
        self._newest: dict[int, Witness] = {}
        self._checked_at = time.monotonic()

    def store(self, batch: Batch) -> _Finished | None:
        if batch.chunks and not self._counts.read and not self._binding.stream.kind.is_history:
            # Before the insert too, since a newer Version of a witness would stand in for it.
            self._binding.check_rows(self._vouched_for(batch))
        stored = self._writer.store(batch, lambda stored: self._check(batch, stored))
        self._counts += stored.counts
        self._newest |= stored.witnesses
        # A partition's first row stands in until the partition has a commit.
        self._committed = stored.witnesses | self._committed
        if batch.marks is None:
            return None
        marks = {
            partition: replace(mark, witness=self._newest.get(partition, mark.witness))
            for partition, mark in batch.marks.items()
        }
        finished = _Finished(marks, self._counts)
        self._counts, self._committed = Counts(), dict(self._newest)
        return finished

    def _check(self, batch: Batch, stored: Stored) -> None:
        is_idle = not batch.marks and not stored.rejects
        if is_idle and time.monotonic() - self._checked_at < IDLE_CHECK_SECONDS:
            return
        witnesses = {*self._vouched_for(batch), *stored.witnesses.values()}
        self._binding.check_unchanged(self._topic, witnesses)
        self._checked_at = time.monotonic()

    def _vouched_for(self, batch: Batch) -> set[Witness]:
        """A commit vouches for the commits before it, so their rows must still be there."""
        inherited = [mark.witness for mark in (batch.marks or {}).values() if mark.witness]
        return {*inherited, *self._committed.values()}
