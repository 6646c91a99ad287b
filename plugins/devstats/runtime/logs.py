"""The one logger. Inside a run, every line begins with the run's correlation id."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("devstats")
_correlation_id: ContextVar[str] = ContextVar("correlation_id", default="")


class News:
    """Lets a loop log a state once, and again only when it has changed."""

    def __init__(self) -> None:
        self._last: str | None = None

    def is_new(self, state: object) -> bool:
        before, self._last = self._last, str(state)
        return before != self._last


@contextmanager
def correlated(correlation_id: str) -> Iterator[None]:
    token = _correlation_id.set(correlation_id)
    try:
        yield
    finally:
        _correlation_id.reset(token)


def correlation_id() -> str:
    return _correlation_id.get()


def correlated_threads(count: int) -> ThreadPoolExecutor:
    """Worker threads that log under the caller's correlation id."""
    return ThreadPoolExecutor(count, "devstats", _correlation_id.set, (_correlation_id.get(),))


def _add_correlation_id(record: logging.LogRecord) -> bool:
    if current := correlation_id():
        record.msg, record.args = f"[{current}] {record.getMessage()}", ()
    return True


log.addFilter(_add_correlation_id)
