"""The one logger. Inside a run, every line begins with the run's correlation id."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("devstats")
_correlation_id: ContextVar[str] = ContextVar("correlation_id", default="")


@contextmanager
def correlated(correlation_id: str) -> Iterator[None]:
    token = _correlation_id.set(correlation_id)
    try:
        yield
    finally:
        _correlation_id.reset(token)


def correlated_threads(count: int) -> ThreadPoolExecutor:
    """Worker threads that log under the caller's correlation id."""
    return ThreadPoolExecutor(count, "devstats", _correlation_id.set, (_correlation_id.get(),))


def _add_correlation_id(record: logging.LogRecord) -> bool:
    if correlation_id := _correlation_id.get():
        record.msg, record.args = f"[{correlation_id}] {record.getMessage()}", ()
    return True


log.addFilter(_add_correlation_id)
