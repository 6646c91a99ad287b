import json
import signal
import time
import urllib.request

import httpx
import port_for
import pytest

from devstats.backfill import backfill, backfill_prices
from devstats.cli import prometheus
from devstats.errors import Missing
from devstats.ingest import consume
from devstats.migrate import migrate
from tests.support.samples import named, price, snapshot
from tests.support.site import QUICK_GROUPS, finish
from tests.support.waiting import until


def test_the_first_start_is_at_the_backfills_checkpoint(site):
    site.publish_catalogue()
    backfill(site.servers)
    site.publish([snapshot(9)])

    totals = site.json("consume", "dimensions", "--until-caught-up")

    assert [counts["read"] for counts in totals.values()] == [0, 0, 0, 0, 0, 1]
    assert len(site.rows()) == 5


def test_a_partial_replay_is_no_place_to_start(site):
    site.publish([snapshot(n) for n in range(1, 5)])
    site.backfill({"PropertyObject": 1})
    with site.consuming():
        site.wait_until_caught_up()
    assert len(site.rows()) == 4


def test_prices_wait_at_the_gate_and_start_when_it_opens(site):
    site.publish([price(1)], "prices")
    assert "gate is closed" in site.cli("consume", "prices", "--until-caught-up", exits=3).stderr
    with site.consuming("prices"):
        time.sleep(1)
        assert (site.rows("prices"), site.members("prices")) == ([], 0)
        backfill(site.servers)
        until(lambda: site.rows("prices"))


def test_the_gate_can_be_ignored(site):
    site.publish([price(1)], "prices")
    assert (
        site.json("consume", "prices", "--until-caught-up", "--ignore-gate")["prices"]["written"]
        == 1
    )


def test_the_price_backfill_and_the_live_consumer_can_both_be_on(site):
    site.open_gate()
    with site.consuming("prices"):
        site.wait_until_caught_up("prices")
        site.publish([price(1, version) for version in range(1, 201)], "prices")
        assert backfill_prices(site.servers).dimensions[0].read == 200
        site.wait_until_caught_up("prices")
    assert site.column("SELECT count() FROM $db.price_history") == [200]


def test_a_missing_topic_stops_the_start(site):
    site.delete_topic()
    with pytest.raises(Missing):
        consume(site.servers, [named("PropertyObject")])


def test_a_consumer_refills_a_replaced_table_and_reads_a_new_partition(site):
    site.publish([snapshot(1)])
    with site.consuming(kafka={"topic.metadata.refresh.interval.ms": 300}):
        site.wait_until_caught_up()
        site.sql("DROP TABLE $db.dim_property_object")
        migrate(site.servers)
        until(lambda: site.versions() == {1: 1})
        site.publish([snapshot(2)], partition=site.add_partition())
        until(lambda: site.versions() == {1: 1, 2: 1})


def test_retention_that_overtook_the_group_is_named_and_it_reads_on(site):
    with site.consuming():
        site.wait_until_caught_up()
    site.publish([snapshot(n) for n in (1, 2, 3)], partition=0)
    site.expire(0, before=2)
    assert [finding["kind"] for finding in site.json("status", exits=1)["findings"]] == [
        "records-lost"
    ]

    result = site.cli("consume", "dimensions", "--until-caught-up", exits=1)

    assert site.versions() == {3: 1}
    assert "dropped unread records: partition 0, offsets 0 to 1" in result.stderr
    assert "records-lost" in [
        finding["kind"] for finding in site.json("status", exits=1)["findings"]
    ]


def test_nothing_is_lost_and_no_one_restarts_anything(site, proxy):
    site.open_gate()
    config = json.dumps(QUICK_GROUPS | {"max.poll.interval.ms": 3000})
    published = 0

    def start():
        return site.start("consume", "prices", clickhouse_url=proxy.url, kafka_config=config)

    def publish():
        nonlocal published
        site.publish([price(1, published + n) for n in range(1, 21)], "prices")
        published += 20

    def all_arrive():
        until(lambda: len(site.rows("prices")) == published, 60)
        site.wait_until_caught_up("prices")

    first = start()
    publish()
    all_arrive()

    second = start()
    until(lambda: publish() or site.members("prices") == 2, pause=0.3)
    all_arrive()

    publish()
    first.kill()
    publish()
    all_arrive()

    second.send_signal(signal.SIGSTOP)
    site.recreate_topic("prices")
    old_count = published
    while published < 2 * old_count + 20:
        publish()
    second.send_signal(signal.SIGCONT)
    all_arrive()

    proxy.is_down = True
    for _ in range(7):
        publish()
        time.sleep(1)
        assert site.members("prices") == 1
    proxy.is_down = False
    all_arrive()

    began = time.monotonic()
    second.terminate()
    finish(second, 0)
    assert time.monotonic() - began < 5
    assert (site.dead_letters(), site.members("prices")) == ([], 0)


def test_metrics_are_served(site):
    port = port_for.select_random()
    site.publish([snapshot(1), snapshot(2), b"?"])
    site.start("consume", "dimensions", "--metrics-port", str(port))
    site.wait_until_caught_up()

    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        text = response.read().decode()

    statuses = [
        httpx.get(f"http://127.0.0.1:{port}/{path}", trust_env=False).status_code
        for path in ("", "healthz", "x")
    ]
    assert statuses == [200, 200, 404]
    expected = {
        "written_total": 2,
        "rejected_total": 1,
        "insert_errors_total": 0,
        "lag": 0,
        "late_seconds": 0,
    }
    for name, value in expected.items():
        assert f'devstats_{name}{{stream="PropertyObject"}} {value}.0' in text


def test_healthz_fails_once_a_consumer_has_stopped_polling(site):
    port, polled_at = port_for.select_random(), {"a": time.monotonic(), "b": time.monotonic() - 31}
    prometheus.serve(site.servers, {}, polled_at, ("127.0.0.1", port))
    answer = httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False)
    assert (answer.status_code, answer.text) == (503, "Not polling b.\n")
