"""An external merge sort of lines, so that memory does not grow with the log."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

MAX_OPEN_RUNS = 200


class Spill:
    def __init__(self) -> None:
        self._runs: list[IO[bytes]] = []

    def add(self, lines: Iterable[bytes]) -> None:
        if len(self._runs) == MAX_OPEN_RUNS:
            merged = _write(self.sorted())
            self.close()
            self._runs = [merged]
        self._runs.append(_write(sorted(lines)))

    def sorted(self) -> Iterator[bytes]:
        return heapq.merge(*self._runs)

    def close(self) -> None:
        for run in self._runs:
            run.close()


def _write(lines: Iterable[bytes]) -> IO[bytes]:
    run = tempfile.TemporaryFile(buffering=2**16)  # noqa: SIM115
    run.writelines(lines)
    run.seek(0)
    return run
