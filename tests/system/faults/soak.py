"""`python -m tests.system.faults.soak [FAULTS [SEED]]`: the fault suite at length."""

import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tests.support.cluster import running_servers
from tests.support.proxy import Proxy
from tests.support.site import Site
from tests.system.faults import faults
from tests.system.faults.model import Objects
from tests.system.faults.rounds import Arena

ROUNDS_A_SITE = 10
LANES = 3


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


def lane(pairs, seed):
    """Rounds mostly wait, so several lanes run side by side, each with its own three brokers."""
    played = []
    with tempfile.TemporaryDirectory() as folder, running_servers(Path(folder), brokers=3) as home:
        for job, fault, records in play(home, pairs, random.Random(seed)):
            print(f"{fault}, during {job}", flush=True)
            played.append((fault, records))
    return played


def main(count=520, seed=1):
    began, pairs = time.monotonic(), (faults.PAIRS * count)[:count]
    random.Random(seed).shuffle(pairs)
    with ThreadPoolExecutor(LANES) as threads:
        lanes = [threads.submit(lane, pairs[n::LANES], f"{seed} {n}") for n in range(LANES)]
        played = [one for finished in as_completed(lanes) for one in finished.result()]
    for fault, times in sorted(Counter(fault for fault, _ in played).items()):
        print(f"{times:4} {fault}")
    print(
        f"{len(played)} faults, {sum(records for _, records in played)} records, seed {seed}, "
        f"{time.monotonic() - began:.0f} s: no row lost, regressed or doubled."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
