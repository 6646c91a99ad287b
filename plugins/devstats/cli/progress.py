"""Bars on a terminal, a plain line every few seconds otherwise."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from devstats.contracts.counts import Progress
from devstats.runtime.logs import log

LINE_SECONDS = 5


@contextmanager
def shown_progress() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    from rich import progress as rich
    from rich.console import Console

    columns = "{task.description}", rich.BarColumn(), rich.MofNCompleteColumn()
    display = rich.Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True)
    bars: dict[str, rich.TaskID] = {}
    read = Counter[str]()

    def advance(progress: Progress) -> None:
        name = progress.stream
        if name not in bars:
            bars[name] = display.add_task(name)
        read[name] += progress.counts.read
        display.update(bars[name], completed=read[name], total=read[name] + (progress.lag or 0))

    with display:
        yield advance


class Lines:
    def __init__(self) -> None:
        self._read = Counter[str]()
        self._said_at = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        self._read[progress.stream] += progress.counts.read
        if time.monotonic() - self._said_at > LINE_SECONDS:
            self._said_at = time.monotonic()
            read = self._read[progress.stream]
            log.info("%s: %d records read, lag %s", progress.stream, read, progress.lag)
