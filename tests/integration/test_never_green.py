"""`status` needs attention whenever something is wrong, and its advice works."""

import json
import time

import pytest

from tests.support.samples import BUILDING, guid, named, price, snapshot
from tests.support.site import finish
from tests.support.waiting import until

FACTS = "$db.fact_property_object_price_history"


@pytest.fixture
def loaded(site):
    site.publish_catalogue()
    site.publish([price(1, 3)], "prices")
    site.cli("backfill")
    site.cli("consume", "prices", "--until-caught-up")
    assert site.findings() == {}
    return site


@pytest.mark.parametrize("table", ["$db.dim_property_object", FACTS])
def test_a_table_that_has_lost_its_rows(loaded, table):
    loaded.sql(f"TRUNCATE TABLE {table}")
    loaded.follow(loaded.findings()["rows-lost"]["action"])
    assert (loaded.findings(), len(loaded.rows()), len(loaded.rows("prices"))) == ({}, 4, 1)


def test_a_resumed_backfill_does_not_confirm_an_emptied_table(loaded):
    loaded.sql("TRUNCATE TABLE $db.dim_property_object")
    assert "had lost rows" in loaded.cli("backfill", "--from", "committed").stdout
    assert len(loaded.rows()) == 4


@pytest.mark.parametrize(
    ("what", "stream", "sample"),
    [("prices", "prices", price), ("dimensions", "PropertyObject", snapshot)],
)
def test_new_rows_do_not_hide_that_a_table_was_emptied_under_its_consumer(
    loaded, what, stream, sample
):
    loaded.start("consume", what)
    loaded.publish([sample(1, 4)], stream)
    loaded.wait_until_caught_up(stream)
    loaded.sql(f"TRUNCATE TABLE $db.{named(stream).table}")
    loaded.publish([sample(1, 5)], stream)
    until(lambda: len(loaded.rows(stream)) == (3 if sample is price else 4))


def test_rows_that_the_log_cannot_bring_back_stay_a_finding_until_acknowledged(loaded):
    loaded.expire(0, before=1, stream="prices")
    loaded.sql(f"TRUNCATE TABLE {FACTS}")
    loaded.cli("consume", "prices", "--until-caught-up")
    loaded.follow(loaded.findings()["records-lost"]["action"])
    assert loaded.findings() == {}

    loaded.publish([price(1, 4)], "prices", partition=0)
    loaded.expire(0, before=2, stream="prices")
    assert "closes by itself" in loaded.cli("ack", "records-lost", exits=2).stderr
    loaded.cli("consume", "prices", "--until-caught-up", exits=1)
    assert "records-lost" in loaded.findings()


def test_a_closed_gate_with_prices_waiting(site):
    site.publish([price(1)], "prices")
    site.follow(site.findings()["gate-closed"]["action"])
    assert site.findings() == {}


def test_an_open_transaction_that_holds_records_back(loaded):
    producer, soon = loaded.transaction(), {"price_late_seconds": 2}
    loaded.publish([price(1, 4)], "prices", producer, partition=0)
    loaded.publish([price(1, 5), price(1, 6)], "prices")
    assert "transaction-open" not in loaded.findings()

    said = loaded.cli("consume", "prices", "--until-caught-up", exits=1, **soon).stderr
    assert "open transaction has held back" in said
    assert (list(loaded.findings(**soon)), len(loaded.rows("prices"))) == (["transaction-open"], 2)

    waiting = loaded.start("consume", "prices", "--until-caught-up")
    time.sleep(2)
    producer.commit_transaction()
    finish(waiting, 0)
    assert (loaded.findings(**soon), len(loaded.rows("prices"))) == ({}, 4)


@pytest.mark.parametrize(
    "milliseconds", [-1, int(time.time() + 1800) * 1000], ids=["none", "future"]
)
def test_an_unread_record_whose_age_is_unknown(loaded, milliseconds):
    loaded.publish_raw("prices", price(1, 4), timestamp=milliseconds)
    assert "no usable timestamp" in loaded.findings()["prices-late"]["problem"]
    loaded.cli("consume", "prices", "--until-caught-up")
    assert loaded.findings() == {}


@pytest.mark.parametrize("cure", [None, "backfill PropertyObject"])
def test_differences_that_verify_found_stand_until_they_are_mended(loaded, cure):
    loaded.alter(f"UPDATE Price = 1 WHERE Id = '{guid(2)}'")
    loaded.cli("verify", exits=1)
    loaded.cli("backfill", "--from", "committed")
    advice = loaded.findings()["tables-differ"]["action"]
    loaded.cli(*cure.split()) if cure else loaded.follow(advice)
    assert loaded.findings() == {}


def test_a_gap_is_blamed_on_dead_letters_only_if_they_are_its_own(loaded):
    buildings = [snapshot(8, Version=-1), snapshot(9), snapshot(10)]
    loaded.publish(buildings, "Building", keyed_by=lambda record: record["Id"])
    loaded.cli("backfill", "Building")
    loaded.alter(f"DELETE WHERE Id = '{BUILDING}'", "Building")
    assert "rows were deleted" in loaded.findings()["dimension-gaps"]["problem"]

    loaded.publish([snapshot(7, BuildingId=guid(8))])
    loaded.cli("backfill")
    gap = loaded.findings()["dimension-gaps"]
    assert "dead letters" in gap["problem"]
    assert "backfill" not in gap["action"]


def test_a_failed_run_is_cured_by_its_own_advice(loaded):
    producer = loaded.transaction()
    loaded.publish([snapshot(9)], producer=producer)
    loaded.cli("backfill", "PropertyObject", exits=1, retry_seconds=0)
    producer.commit_transaction()
    advice = loaded.findings()["run-failed"]["action"]
    assert "committed" not in advice
    loaded.follow(advice)
    assert loaded.findings() == {}


def test_repair_does_not_recommend_itself_for_unreadable_records(site):
    site.publish([b"<xml/>"] * 3)
    said = site.cli("verify", "--repair", exits=1).stdout
    assert "--repair" not in said
    assert "devstats inspect PropertyObject" in said


def test_verify_says_what_it_cannot_vouch_for_and_lists_every_id(site):
    site.publish([snapshot(n) for n in range(1, 101)])
    site.cli("backfill")
    site.sql(
        "INSERT INTO $db.dim_property_object (Id, SourceVersion) SELECT "
        "generateUUIDv4(), 1 FROM numbers(50)"
    )
    said = site.cli("verify").stdout
    assert "cannot vouch for 50 rows" in said
    assert "match the log" not in said

    site.alter(
        "DELETE WHERE Payload != '' AND toInt32OrZero(JSONExtractString(Payload, 'Number')) <= 30"
    )
    [verdict] = json.loads(site.cli("verify", "PropertyObject", "--list", "--json", exits=1).stdout)
    assert (
        sorted(example["kind"] for example in verdict["examples"])
        == ["missing"] * 30 + ["unlogged"] * 50
    )
