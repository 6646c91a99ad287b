"""Starting and stopping the sandbox. Each step leaves alone what already runs."""

import shutil
import sys
from collections.abc import Callable, Mapping

from filelock import FileLock

from devstats.errors import Fatal
from devstats.kafka.publisher import create_topics
from devstats.migrate import migrate
from devstats.sandbox import broker, ports, processes, rest, scheduler
from devstats.sandbox.home import Home
from devstats.sandbox.traffic import partition_counts
from devstats.servers import Servers
from devstats.settings import Settings

DAG = "dimension_backfill"
PORT_ATTEMPTS = 4


def start_servers(home: Home, kafka_properties: Mapping[str, str] | None = None) -> None:
    home.path.mkdir(parents=True, exist_ok=True, mode=0o700)
    front = [sys.executable, "-m", "devstats.sandbox.front", str(home.path)]
    with _lock(home):
        _start(
            home,
            {
                "clickhouse": lambda: processes.spawn(home, "clickhouse", front),
                "kafka": lambda: broker.start(home, kafka_properties or {}),
            },
        )
        home.up_marker.touch()


def servers(home: Home, settings: Settings) -> Servers:
    addresses = home.addresses
    return Servers({"bootstrap.servers": addresses.kafka}, addresses.clickhouse, settings)


def prepare(home: Home, settings: Settings) -> Servers:
    """The sandbox's servers, with the schema and the topics in place."""
    ready = servers(home, settings)
    migrate(ready)
    create_topics(ready.kafka, partition_counts(settings, ready.mapping()))
    return ready


def start_airflow(home: Home, environment: Mapping[str, str] | None = None) -> None:
    with _lock(home):
        _start(home, {"airflow": lambda: scheduler.start(home, environment or {})})
        # Any other component that has died since the API server was started.
        scheduler.start(home, environment or {})
        for name in scheduler.COMPONENTS:
            if not processes.becomes_ready(home, name, lambda: rest.has_dag(home.addresses, DAG)):
                raise Fatal(f"The sandbox's {name} did not start. See {home.log(name)}.")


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


def _start(home: Home, starters: Mapping[str, Callable[[], object]]) -> None:
    """Returns once each server itself listens. One that loses a race for its port gets another."""
    for _ in range(PORT_ATTEMPTS):
        absent = [name for name in starters if not processes.find(home, ports.LISTENERS[name])]
        ports.move_from_taken(home, absent)
        for name in absent:
            starters[name]()
        if not (failed := [name for name in starters if not _comes_up(home, name)]):
            return
        for name in failed:
            processes.stop(home, name)
        if not any(ports.is_taken(home, name) for name in failed):
            break
    raise Fatal(f"The sandbox's {failed[0]} did not start. See its log in {home.path}.")


def _comes_up(home: Home, name: str) -> bool:
    listener = ports.LISTENERS[name]
    return processes.becomes_ready(home, listener, lambda: ports.is_served(home, name))
