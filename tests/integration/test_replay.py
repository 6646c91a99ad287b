"""Where a replay starts and ends, and that it is never green without proof."""

import signal
from datetime import UTC, datetime
from threading import Event

import pytest

from devstats.backfill import BackfillFailed, backfill
from devstats.clickhouse import dead_letters, ledger
from devstats.errors import BadUsage, Fatal, Stopped
from devstats.migrate import migrate
from devstats.runs.confirmation import is_too_many
from devstats.runs.run import open_run
from devstats.runs.steps import Steps
from devstats.settings import Settings
from tests.support.samples import ALL_DIMENSIONS, named, snapshot
from tests.support.site import Site, finish
from tests.support.waiting import until

OBJECTS = named("PropertyObject")


def objects(first, last):
    return [snapshot(number) for number in range(first, last + 1)]


def test_every_record_is_accounted_for_in_the_ledger(site):
    site.publish(
        [snapshot(1, 1), snapshot(1, 3), snapshot(1, 2), snapshot(2), b"?", None], partition=0
    )

    report = backfill(site.servers, ["property-object"], correlation_id="ticket-7")

    entry = ledger.of_run(site.servers.clickhouse, report.run_id)["PropertyObject"]
    counts = entry.read, entry.written, entry.superseded, entry.rejected, entry.tombstones
    assert counts == (6, 2, 2, 1, 1)
    assert (entry.outcome, entry.correlation_id) == ("confirmed", "ticket-7")
    assert (entry.start_offsets, entry.end_offsets) == ({0: 0, 1: 0}, {0: 6, 1: 0})
    assert entry.seconds > 0


def test_no_insert_is_larger_than_the_batch_size(site):
    site.sql("SYSTEM STOP MERGES $db.dim_property_object")
    site.publish(objects(1, 2500))
    site.backfill()
    parts = f"SELECT rows FROM system.parts WHERE database = '{site.name}' AND table LIKE 'dim%'"
    assert sorted(site.column(parts)) == [832, 834, 834]


def test_an_empty_topic_and_an_empty_partition_finish_at_once(site):
    empty = site.backfill()
    site.publish(objects(1, 2), partition=1)
    half_empty = site.backfill()

    assert (empty.outcome, empty.warnings) == ("confirmed", ["the log was empty"])
    assert (half_empty.read, half_empty.warnings) == (2, [])
    assert max(empty.seconds, half_empty.seconds) < 2


def test_an_aborted_transaction_is_not_loaded(site):
    site.publish(objects(1, 1))
    producer = site.transaction()
    site.publish(objects(2, 5), producer=producer)
    producer.abort_transaction()
    until(lambda: site.ends() == {0: 4, 1: 3})

    assert site.backfill().seconds < 2
    assert site.versions() == {1: 1}


@pytest.mark.parametrize(
    ("start", "loaded"),
    [
        ({"PropertyObject": 2}, [5, 6]),
        ('{"propertyObject": "2"}', [5, 6]),
        ({"PropertyObject": {"0": 3}}, [2, 4, 6]),
        ("2026-06-01T03:00:00+03:00", [3, 4, 5, 6]),
        (datetime(2030, 1, 1, tzinfo=UTC), []),
    ],
)
def test_a_later_start_reads_less_and_does_not_open_the_gate(site, start, loaded):
    site.publish(objects(1, 2), timestamp=1_700_000_000_000)
    site.publish(objects(3, 6), timestamp=1_790_000_000_000)

    assert site.backfill(start).outcome == "confirmed"
    assert sorted(site.versions()) == loaded
    assert "PropertyObject" in site.gate().unconfirmed


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("latest", "Cannot start from 'latest'"),
        ("1200", "Cannot start from '1200'"),
        ("2026-06-01T00:00:00", "has no zone"),
        ("{PropertyObject: 1}", "is not JSON"),
        ({"PropertyObject": -1}, "no valid offsets"),
        ({"PropertyObject": True}, "no valid offsets"),
        ({"Projekt": 1}, "Did you mean 'Project'"),
        ({"Layout": 0}, "does not replay"),
        ({"PropertyObject": 9}, "beyond every partition"),
        ({"PropertyObject": {"7": 0}}, "no partition 7"),
    ],
)
def test_a_start_that_cannot_be_meant_moves_nothing(site, start, cause):
    with pytest.raises(BadUsage, match=cause):
        backfill(site.servers, ["Developer", "PropertyObject"], start)
    assert site.offsets("Developer") == {}


def test_the_gate_opens_over_several_runs_and_stays_open(site):
    backfill(site.servers, ALL_DIMENSIONS[:5])
    assert site.gate().unconfirmed == ["PropertyObject"]
    site.backfill()
    site.publish([b"?"])
    with pytest.raises(BackfillFailed):
        site.backfill()
    assert site.gate().is_open


def test_one_failed_dimension_holds_up_no_other(site):
    site.publish_catalogue()
    site.delete_topic("Project")

    with pytest.raises(BackfillFailed, match=r"Project: Kafka at .* has no topic") as failure:
        backfill(site.servers)

    outcomes = [entry.outcome for entry in failure.value.report.dimensions]
    assert outcomes == ["confirmed", "failed", *["confirmed"] * 4]


def test_a_run_that_failed_on_rejects_fails_again_until_they_are_discarded(site):
    site.publish([*objects(1, 100), *[snapshot(1, Id=None)] * 11])
    with open_run(site.servers) as run:
        plan = Steps(run).reset(OBJECTS.name)
        for step in (Steps(run).replay, Steps(run).replay, Steps(run).confirm):
            with pytest.raises(Fatal, match=r"11 of 111 .* 11 x Id: is missing"):
                step(plan)
    assert len(site.rows()) == 100
    assert site.offsets() == site.ends()
    for start in ("committed", "earliest"):
        with pytest.raises(BackfillFailed, match="11 of 111"):
            site.backfill(start)
    assert "PropertyObject" in site.gate().unconfirmed

    dead_letters.discard(site.servers.clickhouse, dead_letters.Filter())
    assert site.backfill().outcome == "confirmed"
    assert [letter["State"] for letter in site.dead_letters()] == ["discarded"] * 11


def test_transaction_markers_do_not_dilute_the_share_of_rejects(site):
    producer = site.transaction()
    site.publish([b"?"], producer=producer)
    producer.commit_transaction()
    until(lambda: site.ends()[0] == 2)
    with pytest.raises(BackfillFailed, match="1 of 1 "):
        site.backfill()


@pytest.mark.parametrize(
    ("rejected", "records", "fails"),
    [(0, 0, False), (10, 20, False), (10, 19, True), (11, 1100, False), (11, 1099, True)],
)
def test_the_reject_limit(rejected, records, fails):
    assert is_too_many(rejected, records, Settings()) is fails


@pytest.mark.parametrize("newer_start", [{"PropertyObject": 4}, "earliest"])
def test_an_old_replay_reads_its_whole_range_after_a_newer_run_moved_the_group(site, newer_start):
    site.publish(objects(1, 10))
    with open_run(site.servers, "old") as run:
        plan = Steps(run).reset(OBJECTS.name)
    site.backfill(newer_start)
    site.sql("TRUNCATE TABLE $db.dim_property_object")

    with open_run(site.servers, "old") as run:
        assert Steps(run).replay(plan).read == 10
        assert Steps(run).confirm(plan)
    assert len(site.rows()) == 10


def test_the_sensor_trusts_only_a_commit_that_covers_its_start(site):
    site.publish(objects(1, 10))
    with open_run(site.servers, "old") as run:
        plan = Steps(run).reset(OBJECTS.name)
        # Lag is followed by a replay, and only the next look confirms.
        assert (Steps(run).confirm(plan), len(site.rows())) == (False, 10)
    site.backfill({"PropertyObject": 4})

    assert site.offsets() == plan.ranges[0].checkpoint
    with open_run(site.servers, "old") as run, pytest.raises(Fatal, match="do not cover"):
        Steps(run).confirm(plan)


def test_a_commit_for_another_topic_or_table_counts_as_none(site):
    site.publish(objects(1, 4))
    site.backfill()
    old = site.commits()
    site.recreate_topic()
    site.publish(objects(5, 10))
    kafka = site.servers.kafka
    kafka.commit(site.servers.settings.replay_group(OBJECTS), kafka.topic(site.topic()), old)
    assert site.backfill("committed").read == 6
    assert site.backfill("committed").read == 0

    site.sql("DROP TABLE $db.dim_property_object")
    migrate(site.servers)
    assert site.backfill("committed").read == 6


def test_deleted_rows_come_back_though_the_table_deduplicates_inserts(site):
    site.alter("MODIFY SETTING non_replicated_deduplication_window = 100")
    site.publish(objects(1, 3), partition=0)
    site.backfill()
    site.sql("DELETE FROM $db.dim_property_object WHERE true")
    site.backfill()
    assert len(site.rows()) == 3


def test_an_interrupted_repair_resumes_also_the_dimensions_that_it_had_not_reached(site):
    site.publish_catalogue()
    backfill(site.servers)
    site.alter("DELETE WHERE true")
    stop = Event()
    with pytest.raises(Stopped):
        backfill(site.connect(stop=stop, on_progress=lambda _: stop.set()))

    backfill(site.servers, start="committed")
    assert len(site.rows()) == 4


def test_a_server_lost_in_mid_run_ends_it_with_a_report(site, proxy):
    site.publish_catalogue()

    def go_down(progress):
        proxy.is_down |= progress.stream == "Project"

    with pytest.raises(BackfillFailed, match=r"Project: ClickHouse .* does not answer") as failure:
        backfill(site.connect(clickhouse=proxy.url, on_progress=go_down, retry_seconds=0.5))
    outcomes = [entry.outcome for entry in failure.value.report.dimensions]
    assert outcomes == ["confirmed", "failed", *["started"] * 4]


def test_a_killed_backfill_resumes_to_the_same_table(site, proxy):
    records = [snapshot(n, version) for version in (2, 1, 3) for n in range(1, 7401)]
    site.publish(records)
    with Site(site.home) as left_alone:
        left_alone.publish(records)
        left_alone.backfill()
        expected = left_alone.rows()

    def kill_after_a_commit(_):
        until(lambda: any(site.offsets().values()))
        process.kill()

    # Each partition takes four inserts, so the fifth belongs to the second.
    for _ in range(4):
        proxy.once(lambda forward: forward())
    proxy.once(kill_after_a_commit)
    process = site.start("backfill", "PropertyObject", clickhouse_url=proxy.url)
    finish(process, -signal.SIGKILL)
    assert site.offsets() == {0: 11_100, 1: 0}
    site.cli("backfill", exits=3)
    twenty_seconds_pass = "UPDATE RenewedAt = RenewedAt - 20 WHERE true SETTINGS mutations_sync = 2"
    site.sql(f"ALTER TABLE $db.lease_claims {twenty_seconds_pass}")

    [entry] = site.json("backfill", "PropertyObject", "--from", "committed")["dimensions"]

    assert entry["read"] == 11_100
    assert site.rows() == expected
