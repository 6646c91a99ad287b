"""An operator's whole path on older ClickHouse engines: `make compat`."""

import os

import pytest

from devstats.sandbox import ports, processes
from tests.support import cluster
from tests.support.installing import new_environment
from tests.support.manual import ROOT
from tests.support.samples import PROJECT, guid, price
from tests.support.site import Site
from tests.support.waiting import until


@pytest.mark.parametrize(("version", "package"), [("24.8", "chdb==3.2.0"), ("25.8", "chdb==4.0.2")])
def test_every_command_works(tmp_path_factory, version, package):
    python = new_environment(tmp_path_factory.mktemp("venv"), package, "lz4", ROOT) / "python"
    with cluster.running_servers(tmp_path_factory.mktemp("old")) as home:
        processes.stop(home, "clickhouse")
        (home.path / "clickhouse").rename(home.path / "unused")
        front = [python, ROOT / "tests/system/extended/old_front.py", home.path]
        processes.spawn(home, "clickhouse", front, os.environ)
        until(lambda: ports.is_served(home, "clickhouse"), 60)
        with Site(home) as site:
            assert site.column("SELECT version()")[0].startswith(version)
            site.publish_catalogue()
            site.publish([price(1, 3), price(2, 3, OldPrice=None), b"?"], "prices")
            for command in ("doctor", "inspect", "backfill", "consume prices --until-caught-up"):
                site.cli(*command.split())
            assert [len(site.rows()), len(site.rows("prices"))] == [4, 2]
            assert site.findings().keys() == {"dead-letters"}
            site.cli("dlq", "replay", exits=1)
            site.cli("dlq", "discard", "--all")

            site.alter(f"DELETE WHERE Id = '{guid(1)}'")
            assert guid(1) in site.cli("verify", exits=1).stdout
            for command in ("verify --repair", "rebuild PropertyObject prices", "verify", "status"):
                site.cli(*command.split())
            assert guid(2) in site.cli("prices", PROJECT, "--as-of", "2027-01-01", "--csv").stdout
            assert "RUB" in site.cli("prices", guid(1)).stdout
            assert PROJECT in site.cli("prices", "имя project", "--json").stdout
