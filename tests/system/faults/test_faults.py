"""A seeded minute of the fault suite, on servers of its own, since it kills them."""

import random

import pytest

from devstats.backfill import BackfillFailed
from tests.support import cluster
from tests.support.samples import snapshot
from tests.system.faults import faults, soak, worker
from tests.system.faults.model import Objects
from tests.system.faults.rounds import Arena


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with cluster.running_servers(tmp_path_factory.mktemp("faults")) as home:
        yield home


def test_no_row_is_lost_regressed_or_doubled(home):
    dice = random.Random(2027)
    others = (
        faults.INSERTS
        + faults.SERVERS
        + faults.RESTARTS
        + faults.LOG
        + [faults.retention_overtakes_a_window]
    )
    pairs = [pair for pair in faults.PAIRS if pair[1] in faults.KILLS]
    pairs += [dice.choice([pair for pair in faults.PAIRS if pair[1] is fault]) for fault in others]
    dice.shuffle(pairs)
    waiting = iter(pairs)
    assert len([played for _ in range(3) for played in soak.play(home, waiting, dice)]) == 27


@pytest.mark.parametrize("job", ["backfill", "live"])
def test_the_suite_catches_a_commit_before_the_insert(site, proxy, job):
    arena = Arena(site, proxy, random.Random(1), worker.commit_before_the_insert)
    with pytest.raises(AssertionError, match="committed but not stored"):
        arena.play(job, faults.kill_before_the_insert)


def test_the_suite_catches_a_refused_row_that_takes_older_ones_with_it(site, proxy):
    arena = Arena(site, proxy, random.Random(1), worker.never_revive)
    with pytest.raises(AssertionError, match=r"lost|not stored"):
        arena.play("backfill", faults.newest_snapshots_refused)


def test_the_suite_catches_an_engine_without_the_version_column(site, proxy):
    table = "$db.dim_property_object"
    site.sql(
        f"CREATE OR REPLACE TABLE {table} AS {table} "
        "ENGINE = ReplacingMergeTree ORDER BY Id COMMENT 'devstats'"
    )
    arena = Arena(site, proxy, random.Random(1), worker.accept_any_engine)
    with pytest.raises(AssertionError, match=r"regressed|not stored"):
        arena.play("backfill", faults.inserts_finish_out_of_order, Objects)


@pytest.mark.usefixtures("one_partition_a_window")
def test_a_log_that_loses_its_end_fails_the_run_and_is_read_afresh(site):
    """As after an unclean leader election."""
    site.publish([snapshot(n) for n in range(1, 7)])
    once = iter([True])

    def cut_back(_):
        if next(once, False):
            cluster.cut_back(site, 1, {"PropertyObject": 0})

    with pytest.raises(BackfillFailed, match="lost its end"):
        site.backfill(on_progress=cut_back)

    site.publish([snapshot(7)], producer=site.new_producer(), partition=1)
    site.backfill("committed")
    assert sorted(site.versions()) == [1, 3, 5, 7]
