"""`python -m tests.faults.soak [FAULTS [SEED]]`: the fault suite at length."""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults import faults
from tests.faults.model import Objects
from tests.faults.rounds import Arena
from tests.support.cluster import running_servers
from tests.support.proxy import Proxy
from tests.support.site import Site

ROUNDS_A_SITE = 10


def play(home, pairs, dice):
    """Yields each round once it has been checked. A site serves several, so faults pile up."""
    for first in range(0, len(pairs), ROUNDS_A_SITE):
        with Site(home, partitions=3) as site, Proxy(home.addresses) as proxy:
            arena = Arena(site, proxy, dice)
            for job, fault in pairs[first : first + ROUNDS_A_SITE]:
                before = arena.records
                try:
                    arena.play(
                        job, fault, Objects if fault is faults.replay_races_live_writers else None
                    )
                except BaseException as error:
                    error.add_note(f"in {fault.__name__}, during {job}")
                    raise
                yield job, fault.__name__, arena.records - before


def main(count=520, seed=1):
    dice, began = random.Random(seed), time.monotonic()
    pairs = (faults.PAIRS * count)[:count]
    dice.shuffle(pairs)
    tally, records = Counter(), 0
    with tempfile.TemporaryDirectory() as folder, running_servers(Path(folder)) as home:
        for job, fault, published in play(home, pairs, dice):
            tally[fault] += 1
            records += published
            print(
                f"{tally.total():4} {time.monotonic() - began:6.1f} s  {fault}, during {job}",
                flush=True,
            )
    for fault, times in sorted(tally.items()):
        print(f"{times:4} {fault}")
    print(
        f"{tally.total()} faults, {records} records, seed {seed}: none lost, regressed or doubled."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
