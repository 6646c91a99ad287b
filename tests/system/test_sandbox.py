import select
import socket
from contextlib import suppress

import httpx
import psutil
import pytest

from devstats.sandbox import lifecycle, ports, processes
from devstats.sandbox.home import Home
from devstats.settings import Settings


@pytest.fixture
def own(tmp_path):
    home = Home(tmp_path / "a sandbox")
    yield home
    lifecycle.stop(home)


def test_up_seed_backfill_down(site, own):
    here = {"sandbox_dir": own.path, "kafka_bootstrap_servers": "", "clickhouse_url": ""}
    taken = socket.socket()
    with taken:
        with suppress(OSError):
            taken.bind(("127.0.0.1", 8123))
            taken.listen()
        addresses = site.json("sandbox", "up", "--no-airflow", **here)
    running = processes.find(own)
    assert not addresses["clickhouse"].endswith(":8123")
    assert site.json("sandbox", "up", "--no-airflow", **here) == addresses
    assert processes.find(own) == running
    listening = [c for p in running for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {c.laddr.ip.removeprefix("::ffff:") for c in listening} == {"127.0.0.1"}

    assert (
        "only to the sandbox's broker"
        in site.cli("sandbox", "seed", exits=2, sandbox_dir=own.path).stderr
    )
    assert site.ends() == {0: 0, 1: 0}
    site.cli("sandbox", "seed", "--objects", "300", **here)
    result = site.cli("backfill", **here)
    assert "Using the sandbox" in result.stderr
    assert result.stdout.splitlines()[-1].split()[:3] == ["PropertyObject", "1,242", "300"]
    assert site.json("status", **here)["gaps"] == []

    site.cli("sandbox", "down", **here)
    assert not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in running)
    site.cli("status", exits=2, **here)


def test_the_clickhouse_front_asks_for_its_password(home):
    url = f"http://127.0.0.1:{home.addresses.ports['clickhouse']}/?query=SELECT+1"
    assert httpx.get(url, trust_env=False).status_code == 403
    assert httpx.get(url, auth=("default", home.addresses.password), trust_env=False).text == "1\n"


def test_the_clickhouse_front_stores_every_block_of_a_compressed_insert(site):
    site.sql("CREATE TABLE $db.large (Text String) ENGINE = MergeTree ORDER BY ()")
    site.servers.clickhouse.call(
        lambda client: client.insert("large", [["x" * 2**21]] * 5, database=site.name)
    )
    assert site.column("SELECT count() FROM $db.large") == [5]


def test_a_sandbox_that_loses_a_race_for_a_port_moves_and_sends_the_winner_nothing(own, mocker):
    """The rival takes each port between the check that it is free and the server's start."""
    rivals, choose = [], ports.move_from_taken

    def choose_and_lose(home, servers):
        choose(home, servers)
        for name in () if rivals else ("kafka", "clickhouse"):
            rivals.append(socket.create_server(("127.0.0.1", home.addresses.ports[name])))

    mocker.patch.object(ports, "move_from_taken", choose_and_lose)
    lifecycle.start_servers(own)
    lifecycle.prepare(own, Settings())

    for rival in rivals:
        with rival:
            assert rival.getsockname()[1] not in own.addresses.ports.values()
            assert select.select([rival], [], [], 0)[0] == []
