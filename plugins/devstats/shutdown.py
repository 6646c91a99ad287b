"""How both fronts stop: in order if they can, and within five seconds in any case."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Timer

GRACE_SECONDS = 4


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    stop = Event()
    # A frozen server can hold a thread for long. Leaving at any instant loses nothing.
    last_resort = Timer(GRACE_SECONDS, os._exit, [1])
    last_resort.daemon = True

    def on_signal(*_: object) -> None:
        if last_resort.ident is None:
            last_resort.start()
            # Not here: the signal may have interrupted this thread inside the event's own lock.
            Timer(0, stop.set).start()

    previous = {
        number: signal.signal(number, on_signal) for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield stop
    finally:
        stop.set()
        for number, handler in previous.items():
            signal.signal(number, handler)
