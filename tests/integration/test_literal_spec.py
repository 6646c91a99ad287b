"""Where the specification, taken literally, breaks, and that devstats does not.

The SLA and `max_active_runs` are in `system/scheduler/`.
"""

import pytest

from devstats.contracts.offsets import Commit, Mark
from devstats.errors import Fatal
from devstats.kafka.range_reader import RangeReader
from tests.support.samples import named, snapshot

OBJECTS = named("PropertyObject")


def test_a_live_group_cannot_be_reset_so_replay_has_its_own(site):
    site.publish([snapshot(1), snapshot(2)])
    kafka = site.servers.kafka
    with site.consuming():
        site.wait_until_caught_up()
        live_group = site.servers.settings.live_group(OBJECTS)
        with pytest.raises(Fatal, match="it has members"):
            kafka.commit(live_group, kafka.topic(site.topic()), {0: Commit(0, "")})

        assert site.backfill().read == 2
        assert site.offsets(live=True) == {0: 1, 1: 1}


def test_a_guard_that_reads_first_races_so_the_engine_is_the_guard(site):
    site.sql(
        """CREATE TABLE $db.literal (Id UInt8, SourceVersion Int64, UpsertedAt DateTime64(9))
           ENGINE = ReplacingMergeTree(UpsertedAt) ORDER BY Id"""
    )
    stored = "SELECT max(SourceVersion) FROM $db.literal FINAL"
    passed_the_guard = [version for version in (7, 3) if version > site.column(stored)[0]]
    for version in passed_the_guard:
        site.sql(f"INSERT INTO $db.literal VALUES (1, {version}, now64(9))")
    assert site.column(stored) == [3]

    site.publish([snapshot(1, 7)])
    site.backfill()
    site.publish([snapshot(1, 3, UpsertedAt="2030-01-01T00:00:00Z")])
    assert site.backfill("committed").written == 1
    assert site.versions() == {1: 7}


def test_the_last_record_falls_short_of_the_end_so_the_position_is_committed(site):
    producer = site.transaction()
    site.publish([snapshot(n) for n in (1, 2, 3)], producer=producer, partition=0)
    producer.commit_transaction()
    kafka = site.servers.kafka
    reader = RangeReader(kafka, "g", kafka.topic(site.topic()), {0: Mark.at(0)}, {0: 4})
    assert max(record.offset() for fetch in reader for record in fetch.records) + 1 == 3
    assert site.ends()[0] == 4

    assert site.backfill().seconds < 2
    assert site.offsets() == {0: 4, 1: 0}


def test_a_busy_topic_never_reaches_lag_zero_so_the_end_is_frozen(site):
    site.publish([snapshot(1)])

    entry = site.backfill(on_progress=lambda _: site.publish([snapshot(2)]))

    assert site.offsets() == entry.end_offsets == {0: 1, 1: 0}
    assert site.ends()[0] > 1
    assert site.versions() == {1: 1}
