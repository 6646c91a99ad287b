"""The one retry policy: backoff with jitter, within a budget, until asked to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import tenacity

from devstats.errors import Stopped, Transient
from devstats.runtime.logs import log

AT_START_UP = 10.0
WITHOUT_END = math.inf


@dataclass(frozen=True)
class RetryBudget:
    """How long to keep trying, and the event that ends all waiting."""

    seconds: float
    stop: Event

    def retry[T](self, action: Callable[[], T]) -> T:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Transient),
            wait=tenacity.wait_random_exponential(multiplier=0.2, max=3),
            stop=tenacity.stop_before_delay(self.seconds),
            sleep=self.sleep,
            before_sleep=_log_retry,
            reraise=True,
        )(action)

    def sleep(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Stopped

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise Stopped


def _log_retry(state: tenacity.RetryCallState) -> None:
    # Attempts 1, 16, 31...: an outage should be visible without filling the log.
    if state.outcome and state.attempt_number % 15 == 1:
        log.warning("Retrying: %s", state.outcome.exception())
