import socket
from collections import defaultdict
from contextlib import suppress
from decimal import ROUND_HALF_EVEN, Decimal
from itertools import islice
from threading import Event

import httpx
import msgspec
import psutil
import pytest

from devstats.sandbox import lifecycle, processes
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.home import Home
from devstats.sandbox.traffic import Traffic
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
    assert result.stdout.splitlines()[-1].split()[:3] == ["PropertyObject", "1,200", "300"]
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
    site.servers.clickhouse.insert_binary("large", {"Text": "String"}, [["x" * 2**21]] * 5)
    assert site.column("SELECT count() FROM $db.large") == [5]


def test_the_same_seed_gives_the_same_records():
    def records(seed):
        return list(Traffic(Catalogue(50, seed), Settings()).everything(3))

    assert records(1) == records(1) != records(2)


def test_sample_prices_keep_the_contracts_publishing_rules():
    traffic = Traffic(Catalogue(40), Settings())
    messages = [*traffic.everything(5), *islice(traffic.steady(5, 1e9, Event()), 400)]
    decode = msgspec.json.Decoder(float_hook=Decimal).decode
    snapshots, events = {}, defaultdict(list)
    for message in messages:
        body = decode(message.value)
        if "NewPrice" in body:
            assert message.key == body["PropertyObjectId"]
            events[message.key].append(body)
        else:
            snapshots[body["Id"], body["Version"]] = body

    assert len({m.headers["MessageId"] for m in messages if m.headers}) == 400
    for object_id, history in events.items():
        assert [e["OldPrice"] for e in history] == [None, *(e["NewPrice"] for e in history[:-1])]
        assert [e["Version"] for e in history] == list(range(1, len(history) + 1))
        assert [e["ChangedAt"] for e in history] == sorted(e["ChangedAt"] for e in history)
        for event in history:
            flat = snapshots[object_id, event["Version"]]
            per_meter = event["NewPrice"] / flat["TotalArea"]
            assert event["PricePerMeter"] == per_meter.quantize(Decimal("0.01"), ROUND_HALF_EVEN)
            assert event["OldPrice"] != event["NewPrice"] == flat["Price"]
            assert flat["Status"] != "Sold"
            assert flat["Status"] == "Available" or event["Source"] == "DeveloperApi"
