"""What a command runs in: servers from the environment or the sandbox, logs, and signals."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from devstats.cli.output import LogLines, note
from devstats.cli.progress import shown_progress
from devstats.contracts.counts import Progress
from devstats.errors import BadUsage
from devstats.runtime.collector import collect_rarely
from devstats.runtime.environment import Environment, read_environment
from devstats.runtime.logs import log
from devstats.runtime.shutdown import stop_on_signals
from devstats.sandbox.home import Home
from devstats.servers import Servers


@contextmanager
def session(on_progress: Callable[[Progress], None] = lambda _: None) -> Iterator[Servers]:
    settings = read_environment()
    kafka, clickhouse = _addresses(settings)
    logging.getLogger().addHandler(logging.NullHandler())
    log.addHandler(LogLines(as_json=settings.log_format == "json"))
    log.setLevel(logging.INFO)
    collect_rarely()
    with stop_on_signals() as stop:
        yield Servers(kafka, clickhouse, settings, stop=stop, on_progress=on_progress)


@contextmanager
def session_with_progress() -> Iterator[Servers]:
    with shown_progress() as show, session(show) as servers:
        yield servers


def _addresses(settings: Environment) -> tuple[dict[str, object], str]:
    kafka, home = settings.kafka_properties, Home.from_environment()
    if settings.clickhouse_url:
        return kafka, settings.clickhouse_url.get_secret_value()
    if "bootstrap.servers" in kafka:
        raise BadUsage("ClickHouse's address is not set. Set DEVSTATS_CLICKHOUSE_URL.")
    if not _is_up(home):
        raise BadUsage(
            "No servers are set. Set DEVSTATS_KAFKA_BOOTSTRAP_SERVERS and "
            "DEVSTATS_CLICKHOUSE_URL, or run `devstats sandbox up`."
        )
    note(f"Using the sandbox (Kafka at {home.addresses.kafka}).")
    return {"bootstrap.servers": home.addresses.kafka}, home.addresses.clickhouse


def _is_up(home: Home) -> bool:
    if not home.up_marker.exists():
        return False
    # Imported only now, since it needs the extra `sandbox`.
    from devstats.sandbox.ports import is_served

    # After a reboot the marker is still there, and the ports may be another's.
    return is_served(home, "kafka") or is_served(home, "clickhouse")
