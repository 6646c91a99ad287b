"""The entry of `devstats` and `python -m devstats`."""

import os
import signal


def _end_at_once(number: int, _frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def main() -> None:
    # Until a command installs its own way to stop, Ctrl-C just ends the process. SIG_DFL would
    # not do: importing polars takes the signal over, and passes it on only to a real handler.
    signal.signal(signal.SIGINT, _end_at_once)
    # Our columns are short: more threads in polars would cost memory and gain no time.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    # Its allocator would otherwise keep what was freed in the last second and a half.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:100,muzzy_decay_ms:0")
    from devstats.cli.app import run

    run()


if __name__ == "__main__":
    main()
