"""What the first release stored opens whole. It is installed from git history."""

import subprocess

import pytest

from devstats.migrate import migrate
from tests.support.installing import new_environment
from tests.support.manual import ROOT, blocks
from tests.support.samples import guid, price, snapshot, without
from tests.support.site import Site, finish
from tests.support.waiting import until

FIRST_RELEASE = "e8a8ce3"
NEW_COLUMNS = ("Number", "Floor", "KafkaTime", "KafkaOffset")


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-release")
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return str(new_environment(folder / "venv", folder) / "python")


@pytest.fixture
def site(home, first_release):
    with Site(home, python=first_release) as site:
        site.publish_catalogue()
        yield site


def contents(site):
    return [
        [without(row, *NEW_COLUMNS) for row in site.rows(name)]
        for name in ("PropertyObject", "prices")
    ]


def test_rows_dead_letters_and_commits_survive_though_the_log_is_gone(site):
    site.alter("ADD CONSTRAINT cheap CHECK NewPrice < 1000", "prices")
    site.publish(
        [price(1, 3), price(1, 40), price(2, 3, MessageId=guid(502))], "prices", headers={"t": "1"}
    )
    site.publish([price(2, 3, NewPrice=7, MessageId=guid(501))], "prices")
    for command in (
        "backfill",
        "consume prices --until-caught-up",
        "consume dimensions --until-caught-up",
    ):
        site.cli(*command.split())
    for stream in ("PropertyObject", "prices"):
        for partition, end in site.ends(stream).items():
            site.expire(partition, end, stream)
    before, letters = contents(site), site.dead_letters()

    site.python = None
    assert "devstats migrate" in site.cli("backfill", exits=1).stderr
    assert "devstats backfill PropertyObject" in site.cli("migrate").stdout

    assert (contents(site), site.dead_letters(), migrate(site.servers)) == (before, letters, [])
    site.publish([snapshot(9)])
    site.publish([price(1, 3, NewPrice=1), price(2, 3, NewPrice=2, MessageId=guid(500))], "prices")
    assert site.json("consume", "prices", "--until-caught-up")["prices"]["read"] == 2
    assert site.json("consume", "dimensions", "--until-caught-up")["PropertyObject"]["read"] == 1
    assert (
        site.json("backfill", "PropertyObject", "--from", "committed")["dimensions"][0]["read"] == 1
    )
    # The first release's facts stand before any later one, and among themselves by FactId.
    assert site.column("SELECT NewPrice FROM $db.price_history ORDER BY PropertyObjectId") == [
        "301.50",
        "7.00",
    ]

    site.alter("DROP CONSTRAINT cheap", "prices")
    assert site.json("dlq", "replay") == {"loaded": 1, "still_failing": 0}
    site.cli("rebuild", "PropertyObject", "prices")
    assert [row["Floor"] for row in site.rows()] == [3] * 5
    assert site.column(
        "SELECT NewPrice FROM $db.price_history WHERE Version = 3 ORDER BY PropertyObjectId"
    ) == ["301.50", "7.00"]
    assert list(site.findings()) == ["price-anomalies"]


def test_facts_are_carried_over_under_a_running_consumer_and_after_a_crash(site, proxy):
    site.cli("backfill")
    old_consumer, sent = site.start("consume", "prices"), []

    def publish():
        sent.append(site.publish([price(1, len(sent) + 1)], "prices"))

    def stored_by_the_old_consumer(forward):
        publish()
        until(lambda: len(site.rows("prices")) == len(sent))
        site.wait_until_caught_up("prices")
        return forward()

    stored_by_the_old_consumer(lambda: None)
    proxy.once(stored_by_the_old_consumer, on=rb"^EXCHANGE")
    crashed = proxy.once(
        lambda _: migrating.kill(), on=rb"ATTACH PARTITION tuple\(\) FROM \S+_standby"
    )
    site.python = None
    migrating = site.start("migrate", clickhouse_url=proxy.url)
    assert crashed.wait(60)
    publish()
    assert "devstats migrate" in finish(old_consumer, 1).stderr

    site.cli("migrate")
    assert site.json("consume", "prices", "--until-caught-up")["prices"]["read"] == 1
    assert [fact["Version"] for fact in site.rows("prices")] == [1, 2, 3]
    assert site.column("SHOW TABLES FROM $db LIKE '%standby'") == []


def test_the_changelogs_steps_clear_rows_that_were_stored_under_a_wrong_key(site):
    events = [snapshot(900 + version, version, PropertyObjectId=guid(7)) for version in (1, 2)]
    site.publish(events, key=guid(7))
    site.cli("backfill")
    assert {901, 902} < site.versions().keys()

    site.python = None
    site.cli("migrate")
    [steps] = [block for block in blocks("CHANGELOG.md", "sh") if "--drop-unlogged" in block]
    said = [
        site.start(*line.partition("#")[0].split()[1:]).communicate()[0]
        for line in steps.splitlines()
    ]
    assert f"unlogged {guid(901)}" in "".join(said)
    assert site.versions() == {1: 2, 2: 2, 3: 2, 4: 2, 7: 2}
