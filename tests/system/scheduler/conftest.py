import json
import socket
import threading

import pytest

from devstats.backfill import backfill
from tests.support.site import Site
from tests.system.scheduler.airflow import running_airflow
from tests.system.scheduler.receiver import Receiver

DEADLINE_SECONDS = 30
LIVE_RUN_SECONDS = 10


@pytest.fixture(scope="package")
def site(home):
    with Site(home) as site:
        site.publish_catalogue()
        yield site


@pytest.fixture(scope="package")
def receiver():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="package")
def statsd():
    """A local port, and the lines that reach it."""
    listener, lines = socket.socket(type=socket.SOCK_DGRAM), []
    listener.bind(("127.0.0.1", 0))

    def listen():
        while True:
            lines.append(listener.recv(4096).decode())

    threading.Thread(target=listen, daemon=True).start()
    return listener.getsockname()[1], lines


@pytest.fixture(scope="package")
def airflow(site, receiver, statsd):
    with running_airflow(
        site,
        DEVSTATS_NOTIFIER=json.dumps(receiver.setting),
        DEVSTATS_DEADLINE_SECONDS=str(DEADLINE_SECONDS),
        DEVSTATS_LIVE_RUN_SECONDS=str(LIVE_RUN_SECONDS),
        # The tests trigger the watchdog themselves.
        DEVSTATS_WATCHDOG_SECONDS="86400",
        AIRFLOW__METRICS__STATSD_ON="true",
        AIRFLOW__METRICS__STATSD_HOST="127.0.0.1",
        AIRFLOW__METRICS__STATSD_PORT=str(statsd[0]),
    ) as airflow:
        yield airflow


@pytest.fixture
def healthy(site, airflow, receiver):
    """Whole tables, no open incident, and an empty inbox."""
    backfill(site.servers)
    site.sql("TRUNCATE TABLE $db.troubles")
    assert airflow.run("devstats_watchdog") == "success"
    receiver.alerts.clear()
