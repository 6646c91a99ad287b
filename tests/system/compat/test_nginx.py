"""ClickHouse behind nginx with its default limits, over TLS with a private CA."""

import pytest

from tests.support.samples import PROJECT, guid, price, snapshot
from tests.system.compat.nginx import running_nginx

OBJECTS = 6000


@pytest.fixture
def nginx(home):
    with running_nginx(home.addresses.ports["clickhouse"], home.path / "key.pem") as (port, log):
        yield f"https://default:{home.addresses.password}@127.0.0.1:{port}", log


def test_every_command_works_through_it(site, nginx):
    url, access_log = nginx

    def run(command, **options):
        trusting = f"{url}?ca_cert={site.home.path / 'ca.pem'}"
        return site.cli(*command.split(), clickhouse_url=trusting, **options)

    site.sql("DROP DATABASE $db SYNC")
    numbers = range(1, OBJECTS + 1)
    site.publish_catalogue()
    site.publish([snapshot(number, 3, Text="я" * 1000) for number in numbers])
    site.publish([price(number, 4) for number in numbers], "prices")
    site.publish([b"?" * 40_000] * 40)
    for command in ("doctor", "inspect", "migrate", "backfill", "consume prices --until-caught-up"):
        run(command)
    assert site.versions() == dict.fromkeys(numbers, 3)
    assert len(site.rows("prices")) == OBJECTS
    assert len(site.dead_letters()) == 40
    run("dlq replay", exits=1)
    run("dlq discard --all")

    site.alter(f"DELETE WHERE Id = '{guid(1)}'")
    assert guid(1) in run("verify", exits=1).stdout
    run("verify --repair")
    # With the log gone, a rebuild carries every row over.
    for partition, end in site.ends().items():
        site.expire(partition, end)
    for command in ("rebuild PropertyObject prices", "status", f"prices {PROJECT}"):
        run(command)
    assert site.versions() == dict.fromkeys(numbers, 3)
    assert '" 413 ' in access_log.read_text()


def test_a_ca_that_is_not_trusted_is_named(site, nginx):
    assert "ca_cert" in site.cli("backfill", exits=1, clickhouse_url=nginx[0]).stderr
