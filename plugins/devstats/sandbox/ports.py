"""The sandbox's ports. It talks only to a port on which one of its own processes listens."""

import secrets
import socket
from collections.abc import Iterable
from contextlib import suppress

import port_for
import psutil

from devstats.sandbox import processes
from devstats.sandbox.home import HOST, Addresses, Home

USUAL = {"kafka": 9092, "controller": 9093, "clickhouse": 8123, "airflow": 8080}
PORTS_OF = {
    "kafka": ("kafka", "controller"),
    "clickhouse": ("clickhouse",),
    "airflow": ("airflow",),
}
LISTENERS = {"kafka": "kafka", "clickhouse": "clickhouse", "airflow": "airflow-api"}


def move_from_taken(home: Home, servers: Iterable[str]) -> None:
    """Gives those servers, which are not running, free ports in place of taken ones."""
    if home.addresses_file.exists():
        addresses = home.addresses
    else:
        addresses = Addresses(ports=USUAL, password=secrets.token_hex(12))
    for name in (name for server in servers for name in PORTS_OF[server]):
        if not _is_free(addresses.ports[name]):
            addresses.ports[name] = port_for.select_random(exclude_ports=addresses.ports.values())
    if not home.addresses_file.exists() or addresses != home.addresses:
        home.addresses_file.touch(mode=0o600)
        home.addresses_file.write_text(addresses.model_dump_json())


def is_taken(home: Home, server: str) -> bool:
    return not all(_is_free(home.addresses.ports[name]) for name in PORTS_OF[server])


def is_served(home: Home, server: str) -> bool:
    for process in processes.find(home, LISTENERS[server]):
        with suppress(psutil.Error):
            listening = [
                c for c in process.net_connections("tcp") if c.status == psutil.CONN_LISTEN
            ]
            if any(c.laddr and c.laddr.port == home.addresses.ports[server] for c in listening):
                return True
    return False


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
