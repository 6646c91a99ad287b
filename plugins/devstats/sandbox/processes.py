"""Background processes, found again by a mark in their environment.

Children inherit the mark and keep it when orphaned, which a pid file cannot offer.
"""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

import psutil

from devstats.errors import Fatal
from devstats.sandbox.home import Home

MARK = "DEVSTATS_SANDBOX_PROCESS"
START_SECONDS = 180
STOP_SECONDS = 10


def find(home: Home, name: str = "") -> list[psutil.Process]:
    """This sandbox's processes whose name begins with `name`."""
    mark = f"{home.path}\n{name}"
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(MARK, "").startswith(mark)
    ]


def spawn(
    home: Home, name: str, command: Sequence[str], environment: Mapping[str, str] = os.environ
) -> subprocess.Popen[bytes]:
    with home.log(name).open("ab") as log:
        return subprocess.Popen(
            command,
            cwd=home.path,
            # Without SPT_NOENV, a process that sets its title overwrites the mark.
            env={**environment, MARK: f"{home.path}\n{name}", "SPT_NOENV": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def run(
    home: Home, name: str, command: Sequence[str], environment: Mapping[str, str] = os.environ
) -> None:
    if spawn(home, name, command, environment).wait():
        raise Fatal(f"The sandbox's {name} step failed. See {home.log(name)}.")


def becomes_ready(home: Home, name: str, is_ready: Callable[[], bool]) -> bool:
    """False if the process ends first, or takes too long."""
    deadline = time.monotonic() + START_SECONDS
    while find(home, name) and time.monotonic() < deadline:
        if is_ready():
            return True
        time.sleep(0.2)
    return False


def stop(home: Home, name: str = "") -> None:
    deadline = time.monotonic() + STOP_SECONDS
    _send(find(home, name), psutil.Process.terminate)
    while left := find(home, name):
        if time.monotonic() > deadline:
            _send(left, psutil.Process.kill)
        time.sleep(0.1)


def _send(processes: list[psutil.Process], signal: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            signal(process)
