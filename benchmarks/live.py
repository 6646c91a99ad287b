"""How soon a price is visible under steady traffic, and what an idle consumer costs."""

import subprocess
import threading
import time
from contextlib import contextmanager
from statistics import quantiles

import psutil

from benchmarks import report
from benchmarks.rig import DEVSTATS, Rig
from benchmarks.workloads import Workload
from devstats.contracts.streams import PRICES
from devstats.kafka.publisher import Outgoing, publish
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.traffic import encode

RATE, SECONDS, PROBE_EVERY, IDLE_SECONDS = 2000, 30, 50, 20


@contextmanager
def consumer(rig, what):
    command = [*DEVSTATS, "consume", what]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=rig.environment, **quiet) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def traffic(rig, sent_at):
    """Each event is a new object's first price, so a probe is visible once its row exists."""
    catalogue = Catalogue(RATE * SECONDS, seed=time.time_ns())
    topic, began = rig.servers.settings.topics(PRICES)[0], time.perf_counter()
    for number in range(catalogue.objects):
        message_id, event = catalogue.price_event(number, 1)
        time.sleep(max(0, began + number / RATE - time.perf_counter()))
        # A new producer takes up to a second to deliver anything, which is not the loader's time.
        if number >= 2 * RATE and number % PROBE_EVERY == 0:
            sent_at[event["PropertyObjectId"]] = time.perf_counter()
        yield Outgoing(topic, event["PropertyObjectId"], encode(event), {"MessageId": message_id})


def latencies(rig):
    sent_at, delays = {}, []
    publisher = threading.Thread(target=publish, args=(rig.servers.kafka, traffic(rig, sent_at)))
    publisher.start()
    deadline = time.monotonic() + 3 * SECONDS
    while publisher.is_alive() or sent_at:
        assert time.monotonic() < deadline, "some prices never became visible"
        time.sleep(0.02)
        if waiting := list(sent_at):
            sql = f"SELECT PropertyObjectId AS Id FROM $db.current_price WHERE Id IN {waiting}"
            delays += [time.perf_counter() - sent_at.pop(seen) for seen in rig.sql(sql)]
    return delays


def live():
    rig = Rig(Workload("live", 1000, stream=PRICES))
    rig.clear()
    inserts = f"""SELECT max(max_block_number) FROM system.parts
                  WHERE database = 'bench' AND table = '{PRICES.table}'"""
    with consumer(rig, "prices") as prices, consumer(rig, "dimensions") as dimensions:
        time.sleep(6)
        for process in (prices, dimensions):
            process.cpu_percent()
        time.sleep(IDLE_SECONDS)
        idle = [f"{process.cpu_percent():.1f}% of a core" for process in (prices, dimensions)]
        [before] = rig.sql(inserts)
        cuts = quantiles(latencies(rig), n=100)
        [after] = rig.sql(inserts)
    rows = [
        ["Until visible in `current_price`, median", f"{cuts[49]:.2f} s"],
        ["The same, 99th percentile", f"{cuts[98]:.2f} s"],
        ["Inserts a second", f"{(int(after) - int(before)) / SECONDS:.1f}"],
        ["Idle `consume prices`", idle[0]],
        ["Idle `consume dimensions` (six groups)", idle[1]],
    ]
    report.table(f"Live, at {RATE:,} price events a second", ["What", "Measured"], rows)
