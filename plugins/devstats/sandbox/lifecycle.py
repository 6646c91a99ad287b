"""Starting and stopping the sandbox. Each step leaves alone what already runs."""

import secrets
import shutil
import socket
import sys
from collections.abc import Mapping

import port_for
from filelock import FileLock

from devstats.kafka.publisher import create_topics
from devstats.migrate import migrate
from devstats.sandbox import broker, processes, rest, scheduler
from devstats.sandbox.home import HOST, Addresses, Home
from devstats.sandbox.traffic import partition_counts
from devstats.servers import Servers
from devstats.settings import Settings

DAG = "dimension_backfill"
USUAL_PORTS = {"kafka": 9092, "controller": 9093, "clickhouse": 8123, "airflow": 8080}


def start_servers(home: Home, kafka_properties: Mapping[str, str] | None = None) -> None:
    home.path.mkdir(parents=True, exist_ok=True, mode=0o700)
    with _lock(home):
        if not processes.find(home):
            _choose_addresses(home)
        if not processes.find(home, "clickhouse"):
            front = [sys.executable, "-m", "devstats.sandbox.front", str(home.path)]
            processes.spawn(home, "clickhouse", front)
        if not processes.find(home, "kafka"):
            broker.start(home, kafka_properties or {})
        processes.wait_until_ready(home, "clickhouse", lambda: _listens(home, "clickhouse"))
        processes.wait_until_ready(home, "kafka", lambda: _listens(home, "kafka"))
        home.up_marker.touch()


def servers(home: Home, settings: Settings) -> Servers:
    addresses = home.addresses
    return Servers({"bootstrap.servers": addresses.kafka}, addresses.clickhouse, settings)


def prepare(home: Home, settings: Settings) -> Servers:
    """The sandbox's servers, with the schema and the topics in place."""
    ready = servers(home, settings)
    migrate(ready)
    create_topics(ready.kafka, partition_counts(settings))
    return ready


def start_airflow(home: Home, environment: Mapping[str, str] | None = None) -> None:
    with _lock(home):
        scheduler.start(home, environment or {})
        for name in scheduler.COMPONENTS:
            processes.wait_until_ready(home, name, lambda: rest.has_dag(home.addresses, DAG))


def stop(home: Home) -> None:
    home.up_marker.unlink(missing_ok=True)
    # Airflow's tasks commit on their way out, so the servers go last.
    processes.stop(home, "airflow")
    processes.stop(home)


def wipe(home: Home) -> None:
    """Deletes only what the sandbox made: the folder may be one that holds other things."""
    if home.addresses_file.exists():
        for name in ("kafka", "clickhouse", "airflow"):
            shutil.rmtree(home.path / name, ignore_errors=True)


def _lock(home: Home) -> FileLock:
    return FileLock(home.path / "lock")


def _choose_addresses(home: Home) -> None:
    if home.addresses_file.exists():
        addresses = home.addresses
    else:
        addresses = Addresses(ports=USUAL_PORTS, password=secrets.token_hex(12))
    for name, port in addresses.ports.items():
        if not _can_listen(port):
            addresses.ports[name] = port_for.select_random(exclude_ports=addresses.ports.values())
    home.addresses_file.touch(mode=0o600)
    home.addresses_file.write_text(addresses.model_dump_json())


def _can_listen(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def _listens(home: Home, name: str) -> bool:
    # Binding to find out could take the port from under the starting server.
    with socket.socket() as probe:
        return probe.connect_ex((HOST, home.addresses.ports[name])) == 0
