"""How both fronts stop: in order if they can, and within five seconds in any case."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

GRACE_SECONDS = 4
SIGNALS = (signal.SIGTERM, signal.SIGINT)


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    # A Python handler would wait while the main thread is inside a driver; a pipe does not.
    stop, (reading, writing) = Event(), os.pipe()
    os.set_blocking(writing, False)
    Thread(target=_watch, args=(reading, stop), daemon=True).start()
    previous_pipe = signal.set_wakeup_fd(writing)
    previous = {number: signal.signal(number, lambda *_: None) for number in SIGNALS}
    try:
        yield stop
    finally:
        stop.set()
        for number, handler in previous.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(previous_pipe)
        os.close(writing)


def _watch(pipe: int, stop: Event) -> None:
    with open(pipe, "rb", buffering=0) as numbers:
        while number := numbers.read(1):
            if number[0] in SIGNALS:
                stop.set()
                # A frozen server can hold a thread for long. Leaving at any instant loses nothing.
                time.sleep(GRACE_SECONDS)
                os._exit(1)
