"""The five acceptance criteria of the backfill job."""

import time

import pytest

from devstats.backfill import backfill
from devstats.errors import Blocked
from devstats.runs.run import open_run
from tests.support.samples import ALL_DIMENSIONS, guid, snapshot
from tests.support.waiting import until


def test_happy_path(site):
    site.publish_catalogue(objects=3)
    assert not site.gate().is_open

    report = backfill(site.servers)

    assert [(e.dimension, e.outcome) for e in report.dimensions] == [
        (name, "confirmed") for name in ALL_DIMENSIONS
    ]
    assert all(site.offsets(name) == site.ends(name) for name in ALL_DIMENSIONS)
    assert site.versions() == {1: 2, 2: 2, 3: 2}
    assert site.select("SELECT * FROM $db.dimension_gaps") == []
    assert site.gate().is_open


def test_recovery_of_one_dimension(site):
    site.publish_catalogue()
    backfill(site.servers)
    whole = site.rows()
    site.alter(f"DELETE WHERE Id = '{guid(1)}'")
    site.alter(f"UPDATE Price = 1, Payload = '' WHERE Id = '{guid(2)}'")
    site.publish([snapshot(5)], "Project")
    others = {name: (site.commits(name), site.rows(name)) for name in ALL_DIMENSIONS[:-1]}
    assert site.rows() != whole

    backfill(site.servers, ["PropertyObject"])

    assert site.rows() == whole
    assert {name: (site.commits(name), site.rows(name)) for name in others} == others


def test_repeated_run_is_idempotent(site):
    site.publish_catalogue()
    site.publish([{"Id": guid(9), "Version": 1}])
    backfill(site.servers)
    first = {name: site.rows(name) for name in ALL_DIMENSIONS}

    backfill(site.servers)

    assert {name: site.rows(name) for name in ALL_DIMENSIONS} == first
    assert len(first["PropertyObject"]) == 5


def test_overlap_with_live_consumer(site):
    site.publish([snapshot(n) for n in range(1, 101)])
    seen, version = [], 1

    def more_traffic(_=None):
        nonlocal version
        version += 1
        site.publish([snapshot(n, version) for n in range(1, 101)])
        seen.append(site.offsets(live=True))
        time.sleep(0.2)

    with site.consuming(*ALL_DIMENSIONS):
        until(lambda: site.offsets(live=True))
        more_traffic()
        backfill(site.connect(on_progress=more_traffic))
        site.wait_until_caught_up()

    assert site.versions() == dict.fromkeys(range(1, 101), version)
    for partition in (0, 1):
        offsets = [commits[partition] for commits in seen]
        assert offsets == sorted(offsets)
        assert offsets[0] < offsets[-1]


def test_concurrent_start_is_blocked(site):
    site.publish_catalogue()
    with open_run(site.servers, "the-first"):
        with pytest.raises(Blocked, match="dev-stats:dimension-backfill is held by run the-first"):
            backfill(site.servers)
        assert "the-first" in site.cli("backfill", exits=3).stderr
        assert site.offsets() == {}
        assert site.rows() == []

    backfill(site.servers)
    assert len(site.rows()) == 4
