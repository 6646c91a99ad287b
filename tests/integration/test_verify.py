import threading

import pytest

from devstats.backfill import backfill_prices
from devstats.clickhouse import key_ranges
from devstats.dry_run import dry_run
from devstats.errors import Blocked
from devstats.loader import spill
from devstats.runs.run import open_run
from devstats.sandbox.catalogue import Catalogue
from devstats.verify import repair, verify
from tests.support.samples import guid, price, snapshot
from tests.support.waiting import until

OBJECTS = ["PropertyObject"]
TABLE = "$db.dim_property_object"
FACTS = "$db.fact_property_object_price_history"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(spill, "ROWS_A_RUN", 5)
    monkeypatch.setattr(key_ranges, "ROWS_A_RANGE", 7)


def found(verdict):
    return {kind: count for kind, count in verdict.counts.items() if count}


def put(site, number, version):
    site.sql(
        f"""INSERT INTO {TABLE} SELECT * REPLACE ({version} AS SourceVersion)
            FROM (SELECT * FROM {TABLE} FINAL WHERE Id = '{guid(number)}')"""
    )


def test_three_kinds_of_harm_are_found_by_id_and_three_rows_rewritten(site):
    site.publish([snapshot(n) for n in range(1, 21)])
    site.backfill()
    site.publish([snapshot(2, 2)])
    site.alter(f"DELETE WHERE Id = '{guid(1)}'")
    site.alter(f"UPDATE Price = Price + 0.01, Status = NULL WHERE Id = '{guid(3)}'")
    commits = site.commits()

    [verdict] = site.json("verify", "PropertyObject", exits=1)
    assert sorted((e["kind"], e["id"], e["columns"]) for e in verdict["examples"]) == [
        ("damaged", guid(3), ["Status", "Price"]),
        ("missing", guid(1), []),
        ("stale", guid(2), []),
    ]
    site.sql(f"SYSTEM STOP MERGES {TABLE}")
    [before] = site.column(f"SELECT count() FROM {TABLE}")
    assert "rows rewritten: 3" in site.cli("verify", "--repair").stdout
    assert site.column(f"SELECT count() FROM {TABLE}") == [before + 3]
    assert "The tables match the log." in site.cli("verify").stdout
    assert (site.commits(), site.commits(live=True)) == (commits, {})


def test_every_column_is_compared(site):
    site.publish([snapshot(1)])
    site.backfill()
    for column in list(site.rows()[0])[2:]:
        value = {"UpsertedAt": "UpsertedAt + toIntervalMicrosecond(1)", "Payload": "Payload || ' '"}
        site.alter(f"UPDATE {column} = {value.get(column, 'NULL')} WHERE true")
        assert [e.columns for e in verify(site.servers, OBJECTS)[0].examples] == [[column]]
        assert repair(site.servers, OBJECTS)[0].is_clean


def test_random_ids_over_many_chunks_are_all_matched(site):
    catalogue = Catalogue(100)
    site.publish([catalogue.snapshot("PropertyObject", n, v) for v in (2, 1) for n in range(99)])
    site.backfill()
    assert found(verify(site.servers, OBJECTS)[0]) == {"equal": 99}


def test_rows_that_the_log_no_longer_holds_are_no_fault(site):
    site.publish([snapshot(n) for n in range(1, 5)], partition=0)
    site.backfill()
    site.expire(0, before=3)
    [verdict] = verify(site.servers, OBJECTS)
    assert (verdict.is_clean, found(verdict)) == (True, {"equal": 1, "unlogged": 3})


def test_rows_from_records_after_the_frozen_end_are_no_fault(site):
    site.publish([snapshot(1)])
    site.backfill()
    once = iter([True])

    def write_meanwhile(_):
        if next(once, False):
            site.publish([snapshot(1, 2), snapshot(2)])
            site.backfill()

    [verdict] = verify(site.connect(on_progress=write_meanwhile), OBJECTS)
    assert found(verdict) == {"later": 2}


def test_an_invented_version_is_named_with_the_command_that_mends_it(site):
    site.publish([snapshot(1, 3)])
    site.backfill()
    put(site, 1, 99)

    [verdict] = repair(site.servers, OBJECTS)
    assert (verdict.is_clean, verdict.repaired, found(verdict)) == (False, 0, {"invented": 1})

    site.follow(verdict.advice)
    assert verify(site.servers, OBJECTS)[0].is_clean
    assert site.versions() == {1: 3}


@pytest.mark.usefixtures("one_partition_a_window")
@pytest.mark.parametrize("partitions", [(0, 0), (0, 1)])
@pytest.mark.parametrize("stored", ["A", "B"])
def test_of_two_conflicting_records_either_may_stand(site, partitions, stored):
    site.publish([snapshot(1, Status=stored)], partition=partitions[0])
    site.backfill()
    site.publish([snapshot(1, Status="A"), snapshot(1, Status="B")], partition=partitions[1])
    [verdict] = verify(site.servers, OBJECTS)
    assert (verdict.is_clean, found(verdict)) == (True, {"equal": 1, "conflict": 1})


def test_a_resend_with_a_later_kafka_timestamp_is_no_conflict(site):
    site.publish([{"Id": guid(1), "Version": 1}], timestamp=1_700_000_000_000)
    site.backfill()
    site.publish([{"Id": guid(1), "Version": 1}])
    assert found(verify(site.servers, OBJECTS)[0]) == {"equal": 1}


def test_no_false_fault_while_a_live_consumer_runs_under_traffic(site):
    stop = threading.Event()

    def traffic():
        version = 0
        while not stop.wait(0.02):
            version += 1
            site.publish([snapshot(n, version) for n in (1, 2, 3, 100 + version)])

    with site.consuming():
        site.wait_until_caught_up()
        publisher = threading.Thread(target=traffic)
        publisher.start()
        verdicts = [verify(site.servers, OBJECTS)[0] for _ in range(4)]
        stop.set()
        publisher.join()
    assert all(verdict.is_clean for verdict in verdicts)
    assert sum(verdict.counts["later"] for verdict in verdicts) > 0


def test_the_wait_for_a_stuck_live_group_is_bounded(site):
    site.stop_inserts()
    site.publish([snapshot(1)])
    with site.consuming():
        until(site.members)
        [verdict] = verify(site.connect(verify_wait_seconds=0.5), OBJECTS)
    assert (found(verdict), len(verdict.warnings)) == ({"missing": 1}, 1)


def test_repair_adds_facts_and_never_edits_one(site):
    site.open_gate()
    site.publish([price(n, version) for n in (1, 2) for version in range(1, 10)], "prices")
    backfill_prices(site.servers)
    whole = site.rows("prices")
    site.alter("DELETE WHERE Version = 1", "prices")
    site.alter(
        f"UPDATE NewPrice = 1 WHERE Version = 2 AND PropertyObjectId = '{guid(1)}'", "prices"
    )
    site.sql(
        f"INSERT INTO {FACTS} SELECT * REPLACE (50 AS Version) FROM (SELECT * FROM {FACTS} LIMIT 1)"
    )

    [verdict] = repair(site.servers, ["prices"])

    assert (verdict.repaired, found(verdict)) == (2, {"equal": 17, "damaged": 1, "invented": 1})
    site.follow(verdict.advice)
    assert verify(site.servers, ["prices"])[0].is_clean
    assert site.rows("prices") == whole


def test_a_row_ahead_of_a_log_that_dropped_records_is_a_fault_only_on_proof(site):
    site.publish([snapshot(1, 7), snapshot(1, 3), snapshot(2)], partition=0)
    site.backfill()
    site.expire(0, before=1)
    put(site, 2, 99)
    [verdict] = verify(site.servers, OBJECTS)
    assert found(verdict) == {"unlogged": 1, "invented": 1}
    assert ([e.id for e in verdict.examples], guid(1) in verdict.warnings[0]) == ([guid(2)], True)


def test_a_forged_fact_at_a_logged_version_is_a_fault(site):
    site.open_gate()
    producer = site.transaction()
    site.publish([price(1, 1), price(1, 2)], "prices", producer)
    producer.commit_transaction()
    backfill_prices(site.servers)
    forged = f"* REPLACE (toUUID('{guid(1)}') AS FactId, 1 AS NewPrice)"
    site.sql(f"INSERT INTO {FACTS} SELECT {forged} FROM (SELECT * FROM {FACTS} WHERE Version = 1)")
    assert found(verify(site.servers, ["prices"])[0]) == {"equal": 2, "invented": 1}


def test_repair_does_not_pass_a_closed_gate(site):
    site.publish([price(1)], "prices")
    [verdict] = repair(site.servers, ["prices"])
    assert (verdict.is_clean, site.rows("prices")) == (False, [])
    assert "gate is closed" in verdict.warnings[0]


def test_a_log_of_unreadable_records_is_not_clean_until_they_are_discarded(site):
    site.publish([b"<xml/>"] * 3)
    assert "dlq list`): 3" in site.cli("verify", exits=1).stdout
    site.backfill(max_reject_share=1)
    site.cli("dlq", "discard", "--all")
    site.cli("verify")


def test_repair_needs_the_lease_and_verify_does_not(site):
    with open_run(site.servers):
        assert verify(site.servers, OBJECTS)[0].is_clean
        with pytest.raises(Blocked):
            repair(site.servers, OBJECTS)


def test_what_could_not_be_read_is_not_clean(site):
    producer = site.transaction()
    site.publish([snapshot(1)], producer=producer)
    [verdict] = verify(site.connect(retry_seconds=0), OBJECTS)
    producer.abort_transaction()
    assert "a transaction is still open" in str(verdict)
    assert not verdict.is_clean


def test_a_dry_run_foretells_and_writes_nothing(site, proxy):
    site.publish([snapshot(n) for n in (9, 1, 2, 3)], partition=0)
    site.backfill()
    site.expire(0, before=1)
    site.alter(f"UPDATE Price = 0 WHERE Id = '{guid(3)}'")
    site.publish([snapshot(1, 2), snapshot(4), snapshot(5), snapshot(5, 2), b"?"], partition=1)
    commits = site.commits()

    [forecast] = dry_run(site.connect(clickhouse=proxy.url), OBJECTS)

    assert (forecast.add, forecast.update, forecast.leave, forecast.reject) == (2, 2, 2, 1)
    assert (forecast.start_offsets, forecast.end_offsets) == ({0: 1, 1: 0}, {0: 4, 1: 5})
    assert (forecast.cut_by_retention, forecast.reject_reasons) == (
        True,
        {"record: is not JSON: invalid character": 1},
    )
    assert not any(b"INSERT" in statement for statement in proxy.statements)
    assert site.commits() == commits
    assert "cut by retention" in site.cli("backfill", "--dry-run").stdout
