"""What a command runs in: servers from the environment or the sandbox, logs, and signals."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from devstats.cli.output import LogLines, note
from devstats.contracts.counts import Progress
from devstats.environment import Environment, read_environment
from devstats.errors import BadUsage
from devstats.logs import log
from devstats.sandbox.home import Home
from devstats.servers import Servers
from devstats.shutdown import stop_on_signals


@contextmanager
def session(on_progress: Callable[[Progress], None] = lambda _: None) -> Iterator[Servers]:
    settings = read_environment()
    kafka, clickhouse = _addresses(settings)
    logging.getLogger().addHandler(logging.NullHandler())
    log.addHandler(LogLines())
    log.setLevel(logging.INFO)
    # What was imported stays; the collector need not walk it again and again.
    gc.freeze()
    with stop_on_signals() as stop:
        yield Servers(kafka, clickhouse, settings, stop=stop, on_progress=on_progress)


def _addresses(settings: Environment) -> tuple[dict[str, object], str]:
    kafka, home = settings.kafka_properties, Home.from_environment()
    if settings.clickhouse_url:
        return kafka, settings.clickhouse_url.get_secret_value()
    if "bootstrap.servers" in kafka:
        raise BadUsage("ClickHouse's address is not set. Set DEVSTATS_CLICKHOUSE_URL.")
    if not home.up_marker.exists():
        raise BadUsage(
            "No servers are set. Set DEVSTATS_KAFKA_BOOTSTRAP_SERVERS and "
            "DEVSTATS_CLICKHOUSE_URL, or run `devstats sandbox up`."
        )
    note(f"Using the sandbox (Kafka at {home.addresses.kafka}).")
    return {"bootstrap.servers": home.addresses.kafka}, home.addresses.clickhouse
