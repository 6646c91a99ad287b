"""Three brokers, each killed in turn under a backfill and live traffic."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from devstats.contracts.streams import PRICES
from tests.support import cluster
from tests.support.samples import encode, price, snapshot
from tests.support.site import Site, finish
from tests.support.waiting import until

OBJECTS = 6000
LATE_SECONDS = 30
# Kafka's own, in place of the tests' quicker ones: they decide how long a dead broker leads.
DEFAULT_TIMES = {"broker.session.timeout.ms": "9000", "broker.heartbeat.interval.ms": "2000"}
AS_IN_PRODUCTION = {"kafka_config": "{}"}


@contextmanager
def live_prices(site):
    """Ten a second. Yields each one's seconds from its publishing until a query sees it."""
    published, delays, stop = {}, {}, Event()

    def publish():
        while not stop.wait(0.1):
            version = len(published) + 1
            published[version] = time.monotonic()
            site.producer.produce(site.topic("prices"), encode(price(1, version)))
            site.producer.poll(0)

    def watch():
        while not (publishing.done() and delays.keys() == published.keys()):
            for version in site.column(f"SELECT Version FROM $db.{PRICES.table}"):
                delays.setdefault(version, time.monotonic() - published[version])
            waiting = [at for version, at in published.copy().items() if version not in delays]
            assert all(time.monotonic() - at < LATE_SECONDS for at in waiting)
            time.sleep(0.2)

    with ThreadPoolExecutor(2) as threads:
        publishing = threads.submit(publish)
        watching = threads.submit(watch)
        try:
            yield delays
        finally:
            stop.set()
        publishing.result()
        watching.result()


@pytest.mark.timeout(600)
def test_each_broker_may_die(tmp_path):
    with (
        cluster.running_servers(tmp_path, DEFAULT_TIMES, brokers=3) as home,
        Site(home, partitions=6) as site,
    ):
        site.open_gate()
        consumer = site.start("consume", "prices", **AS_IN_PRODUCTION)
        with live_prices(site) as delays:
            for version, victim in enumerate(cluster.brokers(home), 1):
                site.publish([snapshot(number, version) for number in range(1, OBJECTS + 1)])
                site.sql("TRUNCATE TABLE $db.dim_property_object")
                backfill = site.start(
                    "backfill", "PropertyObject", batch_size=10, **AS_IN_PRODUCTION
                )
                until(lambda: site.column("SELECT count() FROM $db.dim_property_object")[0], 60)
                assert backfill.poll() is None
                cluster.kill(home, victim)
                killed_at = time.monotonic()

                finish(backfill, exits=0, seconds=150)
                assert site.versions() == dict.fromkeys(range(1, OBJECTS + 1), version)
                # The broker stays away for longer than a price may take.
                time.sleep(max(0, killed_at + LATE_SECONDS + 2 - time.monotonic()))
                cluster.start(home, DEFAULT_TIMES)

        print(f"{len(delays)} prices, the latest after {max(delays.values()):.1f} s")
        assert max(delays.values()) < LATE_SECONDS
        assert consumer.poll() is None
        assert len(site.rows("prices")) == len(delays)
        site.cli("verify", "PropertyObject", "prices")
