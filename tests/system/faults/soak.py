"""`python -m tests.system.faults.soak [FAULTS [SEED]]`: the fault suite at length."""

import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from operator import length_hint
from pathlib import Path

from tests.support import cluster
from tests.support.cluster import running_servers
from tests.support.proxy import Proxy
from tests.support.site import Site
from tests.system.faults import faults
from tests.system.faults.model import Objects
from tests.system.faults.rounds import Arena

ROUNDS_A_SITE = 10
LANES = 3
MAX_FAILURES = 10


def play(home, waiting, dice):
    """Yields each round once it has been checked. A site serves several, so faults pile up."""
    with Site(home, partitions=3) as site, Proxy(home.addresses) as proxy:
        # After a broker is killed, the checks wait for its successor, which a busy machine delays.
        site.servers = site.connect(retry_seconds=90)
        arena = Arena(site, proxy, dice)
        for job, fault in islice(waiting, ROUNDS_A_SITE):
            before, name = arena.records, f"{fault.__name__}, during {job}"
            kind = Objects if fault is faults.replay_races_live_writers else None
            try:
                arena.play(job, fault, kind)
            except Exception as error:
                error.add_note(f"FAILED: {name}")
                raise
            print(name, flush=True)
            yield fault.__name__, arena.records - before


def lane(count, seed, number):
    """Rounds mostly wait, so several lanes run side by side, each with its own three brokers.

    A failure is printed at once. The lane goes on, so that one long run shows them all.
    """
    pairs = (faults.PAIRS * count)[:count]
    random.Random(seed).shuffle(pairs)
    played, failures = [], 0
    waiting, dice = iter(pairs[number::LANES]), random.Random(f"{seed} {number}")
    with tempfile.TemporaryDirectory() as folder, running_servers(Path(folder), brokers=3) as home:
        while length_hint(waiting) and failures < MAX_FAILURES:
            try:
                played.extend(play(home, waiting, dice))
            except Exception:
                failures += 1
                traceback.print_exc()
                cluster.start(home)
    return played, failures


def main(count=520, seed=1):
    began = time.monotonic()
    # Processes, not threads: starting a worker makes `multiprocessing` read the exit codes of all
    # the others. If two threads read the same one, a clean exit is reported as 255.
    with ProcessPoolExecutor(LANES, get_context("spawn")) as pool:
        lanes = list(pool.map(partial(lane, count, seed), range(LANES)))
    played = [one for rounds, _ in lanes for one in rounds]
    for fault, times in sorted(Counter(fault for fault, _ in played).items()):
        print(f"{times:4} {fault}")
    if failures := sum(failed for _, failed in lanes):
        sys.exit(f"{len(played)} of {count} rounds passed. See the {failures} failures above.")
    print(
        f"{len(played)} faults, {sum(records for _, records in played)} records, seed {seed}, "
        f"{time.monotonic() - began:.0f} s: no row lost, regressed or doubled."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
