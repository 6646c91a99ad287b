import os

import pytest
from hypothesis import HealthCheck, settings

from devstats.kafka import range_reader
from tests.support import releases
from tests.support.cluster import running_servers
from tests.support.proxy import Proxy
from tests.support.site import Site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests must never reach servers that the shell names.
for name in [name for name in os.environ if name.startswith(("DEVSTATS_", "AIRFLOW"))]:
    del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--clickhouse", choices=releases.ENGINES, help="an older ClickHouse engine")
    parser.addoption("--kafka", help="another Kafka release, such as 3.9.1")


def pytest_configure(config):
    releases.chosen = {server: config.getoption(server) for server in releases.chosen}


def pytest_collection_modifyitems(items):
    """The longest files first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: ("system" not in item.path.parts, "unit" in item.path.parts))


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    with running_servers(tmp_path_factory.mktemp("sandbox")) as home:
        yield home


@pytest.fixture
def site(home):
    with Site(home) as site:
        yield site


@pytest.fixture
def proxy(home):
    with Proxy(home.addresses) as proxy:
        yield proxy


@pytest.fixture
def one_partition_a_window(monkeypatch):
    """Small topics are then read as large ones are, with a commit after each partition."""
    monkeypatch.setattr(range_reader, "RECORDS_READ_TOGETHER", 0)
