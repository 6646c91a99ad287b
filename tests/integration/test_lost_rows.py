"""Ways to lose a row and say `confirmed`. Each runs the command line alone."""

import re
import signal
import time

import pytest

from tests.support import cluster
from tests.support.proxy import ROW_INSERT, reply
from tests.support.samples import price, snapshot
from tests.support.site import Site, finish
from tests.support.waiting import until

POSITIVE = "ADD CONSTRAINT positive CHECK ifNull(Price, 1) > 0"
REFUSED_LAST = [snapshot(1, 1), snapshot(1, 2), snapshot(1, 3, Price=0)]


@pytest.mark.parametrize(
    "command",
    ["backfill PropertyObject", "consume dimensions --until-caught-up", "verify --repair"],
)
def test_a_refused_newest_snapshot_gives_way_to_the_one_before(site, command):
    site.alter(POSITIVE)
    site.publish(REFUSED_LAST, partition=0)
    site.cli(*command.split())

    assert site.versions() == {1: 2}
    assert [letter["Offset"] for letter in site.dead_letters()] == [2]
    assert "cannot vouch for 1 records" in site.cli("verify").stdout


def test_every_refused_record_counts_against_the_limit(site):
    site.alter("ADD CONSTRAINT none CHECK 0")
    site.publish(
        [snapshot(n, version) for version in range(1, 31) for n in range(1, 3)], partition=0
    )
    site.publish([snapshot(3)] * 140, partition=1)
    assert "200 of 200 records" in site.cli("backfill", "PropertyObject", exits=1).stderr


def test_replay_closes_no_letter_for_the_sake_of_one_that_is_refused_again(site):
    site.alter(POSITIVE)
    for version in (1, 2):
        site.publish([snapshot(1, version, Price=0)], partition=0)
        site.cli("consume", "dimensions", "--until-caught-up")
    assert site.json("dlq", "replay", exits=1) == {"loaded": 0, "still_failing": 2}
    assert [letter["State"] for letter in site.dead_letters()] == ["open", "open"]


def test_a_200_that_is_not_the_servers_stores_and_commits_nothing(site, proxy):
    site.open_gate()
    site.publish([snapshot(1)])
    site.publish([price(1)], "prices")
    proxy.always = lambda forward, body: reply(200) if re.search(ROW_INSERT, body) else forward()
    through = {"clickhouse_url": proxy.url, "retry_seconds": 1}

    assert "HTTP 200" in site.cli("backfill", "PropertyObject", exits=1, **through).stderr
    assert (
        "HTTP 200" in site.cli("consume", "prices", "--until-caught-up", exits=1, **through).stderr
    )
    assert not any([*site.offsets().values(), *site.offsets("prices", live=True).values()])


@pytest.mark.parametrize("content", [b"<html>Back soon</html>", b"", b"{}"])
@pytest.mark.parametrize("answered", [rb"SELECT", rb"system\.tables"])
def test_the_same_reply_to_a_query_is_named(site, proxy, content, answered):
    proxy.always = lambda forward, body: (
        reply(200, content) if re.search(answered, body) else forward()
    )
    said = site.cli("backfill", exits=1, clickhouse_url=proxy.url, retry_seconds=0).stderr
    assert "HTTP 200, but not as ClickHouse does" in said


def test_a_live_consumer_that_retention_overtakes_stores_what_it_had_read(site, proxy):
    """The first insert hangs, so the consumer holds what it has read while the log moves on."""
    count = 60_000
    site.publish(
        [{"Id": snapshot(n)["Id"], "Version": 1, "Text": "x" * 4000} for n in range(1, count)],
        partition=0,
    )
    hung = proxy.once(
        lambda forward: site.expire(0, before=count - 5) or time.sleep(1) or forward()
    )
    process = site.start("consume", "dimensions", clickhouse_url=proxy.url)
    assert hung.wait(60)
    site.wait_until_caught_up()
    process.send_signal(signal.SIGTERM)
    finish(process, 0)

    first_lost, last_lost = map(
        int,
        re.search(r"offsets (\d+) to (\d+)", site.findings()["records-lost"]["problem"]).groups(),
    )
    stored = site.column("SELECT count() FROM $db.dim_property_object FINAL")[0]
    assert stored == count - 1 - (last_lost - first_lost + 1)


def test_a_second_database_is_refused_the_group_and_the_first_loses_nothing(site):
    site.open_gate()
    first = site.start("consume", "prices")
    site.wait_until_caught_up("prices")
    with Site(site.home, python=site.python) as staging:
        staging.open_gate()
        shared = {"topic_prefix": site.name, "group_prefix": site.name}
        site.publish([price(1, version) for version in range(1, 21)], "prices")
        refusal = finish(
            staging.start("consume", "prices", "--until-caught-up", **shared), 2, seconds=20
        )
        assert "DEVSTATS_GROUP_PREFIX" in refusal.stderr
        until(lambda: len(site.rows("prices")) == 20)

        first.terminate()
        site.cli("backfill", "Layout")
        for command in (["consume", "prices", "--until-caught-up"], ["backfill", "Layout"]):
            assert site.name in staging.cli(*command, exits=2, **shared).stderr
        assert "group-taken" in staging.findings(**shared)
        staging.cli("consume", "prices", "--until-caught-up", topic_prefix=site.name)
        assert len(staging.rows("prices")) == 20


def test_a_database_that_is_made_anew_keeps_its_groups(site):
    site.publish([snapshot(1)])
    site.cli("backfill")
    site.sql("DROP DATABASE $db SYNC")
    site.cli("migrate")
    site.cli("backfill", "--from", "committed")
    assert site.versions() == {1: 1}


def test_a_log_that_loses_its_end_and_grows_again_is_noticed_and_read(site):
    site.open_gate()
    logs = {"PropertyObject": snapshot, "prices": price}
    for stream, sample in logs.items():
        site.publish([sample(1)], stream, partition=0)
    sizes = {stream: cluster.segment(site, 0, stream).stat().st_size for stream in logs}
    for stream, sample in logs.items():
        producer = site.transaction()
        site.publish([sample(2), sample(3)], stream, producer, partition=0)
        producer.commit_transaction()
        until(lambda stream=stream: site.ends(stream)[0] == 4)
    site.cli("backfill", "PropertyObject")
    site.cli("consume", "prices", "--until-caught-up")

    cluster.cut_back(site, 0, sizes)
    for stream, sample in logs.items():
        site.publish([sample(n) for n in range(4, 9)], stream, partition=0)

    assert "lost its end" in site.findings()["records-lost"]["problem"]
    assert (
        "had lost its end" in site.cli("backfill", "PropertyObject", "--from", "committed").stdout
    )
    assert (
        "the end of partition 0"
        in site.cli("consume", "prices", "--until-caught-up", exits=1).stderr
    )
    assert len(site.rows()) == len(site.rows("prices")) == 8
