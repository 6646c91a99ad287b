import threading
import time
from contextlib import contextmanager

import pytest

from devstats.backfill import backfill, backfill_prices
from devstats.clickhouse import key_ranges
from devstats.errors import Blocked, Fatal
from devstats.migrate import migrate
from devstats.rebuild import rebuild, undo
from devstats.runs.run import open_run
from devstats.verify import verify
from tests.support.samples import PROJECT, guid, price, snapshot
from tests.support.waiting import until

OBJECTS = ["PropertyObject"]
TABLE = "$db.dim_property_object"
COLUMNS = "[PropertyObject.columns]\n"


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(key_ranges, "ROWS_A_RANGE", 32)


def fates(changes):
    return {fate: count for fate, count in changes.counts.items() if count}


def forge(site, number, version, like=1):
    site.sql(
        f"""INSERT INTO {TABLE} $insert_settings
            SELECT * REPLACE (toUUID('{guid(number)}') AS Id, {version} AS SourceVersion)
            FROM (SELECT * FROM {TABLE} FINAL WHERE Id = '{guid(like)}')"""
    )


@contextmanager
def repeating(action, pause=0.02):
    stop, errors = threading.Event(), []

    def repeat():
        try:
            while not stop.wait(pause):
                action()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert errors == []


def test_the_comparison_and_going_on_from_it(site):
    site.publish([snapshot(n) for n in range(1, 101)])
    site.backfill()
    site.alter(f"DELETE WHERE Id = '{guid(2)}'")
    site.alter(f"UPDATE Price = 1, Floor = 9 WHERE Id = '{guid(3)}'")
    forge(site, 4, 99, like=4)
    forge(site, 500, 1)
    before = site.rows()

    [found] = site.json("rebuild", "PropertyObject", "--no-swap")
    assert found["examples"] == {
        "added": [guid(2)],
        "changed": [guid(3)],
        "lowered": [guid(4)],
        "carried": [guid(500)],
    }
    assert (found["changed_columns"], found["counts"]["unchanged"]) == (
        {"Price": 1, "Floor": 1},
        97,
    )
    assert site.rows() == before

    site.publish([snapshot(1, 2)])
    read = []
    [changes] = rebuild(
        site.connect(on_progress=lambda p: read.append(p.counts.read)), OBJECTS, drop_unlogged=True
    )
    assert (sum(read), changes.outcome, changes.counts["dropped"]) == (1, "swapped", 1)
    assert site.versions() == dict.fromkeys(range(1, 101), 1) | {1: 2}
    assert verify(site.servers, OBJECTS)[0].counts["equal"] == 100
    assert site.backfill("committed").read == 0


def test_under_live_traffic_readers_miss_nothing_and_undo_keeps_the_updates(site):
    site.publish([snapshot(n) for n in range(1, 101)])
    site.backfill()
    forge(site, 50, 99, like=50)
    forge(site, 500, 1)
    sent_at = {1: 0}

    def update():
        version = len(sent_at) + 1
        site.publish([snapshot(1, version), snapshot(1000 + version)], partition=0)
        sent_at[version] = time.monotonic()

    def read():
        due = max(version for version, at in list(sent_at.items()) if at < time.monotonic() - 5)
        [seen] = site.select("SELECT count() AS N FROM $db.current_price")
        assert seen["N"] >= 99 + due

    def versions():
        site.wait_until_caught_up()
        until(lambda: site.versions()[1] == len(sent_at))
        return site.versions()

    with site.consuming(), repeating(read):
        with repeating(update, 0.05):
            rebuild(site.servers, OBJECTS, drop_unlogged=True)
            time.sleep(1)
        logged = dict.fromkeys([*range(1, 101), *range(1002, 1001 + len(sent_at))], 1) | {
            1: len(sent_at)
        }
        assert versions() == logged
        with repeating(update, 0.05):
            undo(site.servers, OBJECTS)
            time.sleep(1)
        logged = dict.fromkeys([*range(1, 101), *range(1002, 1001 + len(sent_at))], 1) | {
            1: len(sent_at)
        }
        assert versions() == logged | {50: 99, 500: 1}


def test_with_four_fifths_expired_no_row_is_lost_and_a_new_column_is_filled_from_payload(site):
    site.publish(
        [snapshot(1, 7, Rooms=1), *(snapshot(n, Rooms=n) for n in range(1, 100))], partition=0
    )
    site.backfill()
    site.sql(f"INSERT INTO {TABLE} (Id, SourceVersion, Floor) VALUES ('{guid(700)}', 1, 5)")
    site.publish([snapshot(1, 3)], partition=0)
    site.expire(0, before=80)
    before = site.rows()

    [changes] = rebuild(
        site.servers, OBJECTS, COLUMNS + "Rooms = { type = 'int' }\nFloor = { type = 'text' }"
    )

    assert fates(changes) == {"changed": 20, "carried": 80}
    expected = [
        row | {"Floor": str(row["Floor"]), "Rooms": int(row["Number"]) if row["Number"] else None}
        for row in before
    ]
    assert site.rows() == expected
    assert site.column("SELECT DISTINCT Floor FROM $db.property_object_hierarchy ORDER BY 1") == [
        3,
        5,
    ]

    undo(site.servers, OBJECTS)
    assert (site.rows(), site.servers.mapping().text.strip(), migrate(site.servers)) == (
        before,
        "",
        [],
    )


def test_undo_after_retention_still_has_what_arrived_in_between(site):
    site.publish([snapshot(1)], partition=0)
    site.backfill()
    rebuild(site.servers, OBJECTS)
    site.publish([snapshot(1, 2), snapshot(2)], partition=0)
    site.backfill()
    site.expire(0, before=3)
    for _ in range(2):
        undo(site.servers, OBJECTS)
        assert site.versions() == {1: 2, 2: 1}


def test_dropping_spares_removed_objects_and_ids_with_a_dead_letter(site):
    site.publish([snapshot(n) for n in range(1, 9)], partition=0)
    site.backfill()
    site.expire(0, before=3)
    site.publish([None], key=guid(1))
    site.publish([snapshot(2, -1)], key=guid(2))
    [changes] = rebuild(site.servers, OBJECTS, drop_unlogged=True)
    assert (changes.examples["dropped"], sorted(site.versions())) == (
        [guid(3)],
        [1, 2, 4, 5, 6, 7, 8],
    )


def test_a_refused_record_does_not_cost_the_stored_row_and_constraints_stay(site):
    site.publish([snapshot(n) for n in range(1, 5)], partition=0)
    site.backfill()
    site.expire(0, before=1)
    site.alter("ADD CONSTRAINT positive CHECK ifNull(Price, 1) > 0")
    site.publish([snapshot(1, 2, Price=0)])
    rebuild(site.servers, OBJECTS, drop_unlogged=True)
    assert site.versions()[1] == 1
    assert "positive" in site.column(f"SHOW CREATE TABLE {TABLE}")[0]


def test_what_cannot_be_confirmed_is_never_swapped_in(site):
    site.publish([snapshot(n, Plan=guid(7)) for n in (1, 2)])
    site.backfill()
    table = site.column(
        f"SELECT uuid FROM system.tables WHERE database = '{site.name}' AND name LIKE '%object'"
    )
    for mapping, cause in (
        ("[PropertyObject]\nbody = 'Nowhere'", "gave no row"),
        (COLUMNS + "LayoutId = { from = 'X' }", "hierarchy cannot resolve"),
    ):
        with pytest.raises(Fatal, match=cause):
            rebuild(site.servers, OBJECTS, mapping)
    producer = site.transaction()
    site.publish([snapshot(3)], producer=producer)
    with pytest.raises(Fatal, match="transaction is still open"):
        rebuild(site.connect(retry_seconds=0), OBJECTS)
    producer.abort_transaction()
    with open_run(site.servers), pytest.raises(Blocked):
        rebuild(site.servers, OBJECTS)
    with pytest.raises(Fatal, match="no swap of PropertyObject to undo"):
        undo(site.servers, OBJECTS)
    assert table == site.column(
        f"SELECT uuid FROM system.tables WHERE database = '{site.name}' AND name LIKE '%object'"
    )


def test_a_standby_that_was_made_under_another_mapping_is_discarded(site):
    site.publish([snapshot(1, A=1, B=2)])
    site.backfill()
    rebuild(site.servers, OBJECTS, COLUMNS + "Rooms = { type = 'int', from = 'A' }", swap=False)
    rebuild(site.servers, OBJECTS, COLUMNS + "Rooms = { type = 'int', from = 'B' }")
    assert site.rows()[0]["Rooms"] == 2


def test_the_specifications_table_is_taken_over_whole_and_can_be_given_back(site):
    site.sql("DROP DATABASE $db SYNC")
    site.sql("CREATE DATABASE $db")
    site.sql(
        f"""CREATE TABLE {TABLE} (Id UUID, SourceVersion UInt64, UpsertedAt DateTime,
                                  ProjectId UUID, BuildingId UUID, Price Float64, Rooms UInt8,
                                  Doors UInt16 MATERIALIZED Rooms + 1)
            ENGINE = ReplacingMergeTree(UpsertedAt) ORDER BY Id"""
    )
    site.sql(
        f"INSERT INTO {TABLE} (Id, SourceVersion, UpsertedAt, ProjectId, Price, Rooms) "
        f"VALUES ('{guid(1)}', 1, 10, '{PROJECT}', 1, 1), ('{guid(9)}', 4, 20, "
        f"'{PROJECT}', 1234567.89, 3)"
    )
    site.sql(f"CREATE MATERIALIZED VIEW $db.theirs ENGINE = Memory AS SELECT Id FROM {TABLE}")
    site.publish([snapshot(1, 2, Rooms=2)])
    theirs = site.select(f"SELECT * FROM {TABLE} FINAL ORDER BY Id")

    def read():
        assert site.column("SELECT count() FROM $db.property_object_hierarchy")[0] >= 2

    said = site.cli("migrate", exits=1).stderr
    assert site.column("SELECT count() FROM $db.dim_layout") == [0]
    refusal = site.follow(said, exits=1).stderr
    mapping = refusal[refusal.index("[PropertyObject.columns]") :]
    with repeating(read):
        [changes] = rebuild(site.servers, OBJECTS, mapping)

    assert (fates(changes), changes.materialized_views) == (
        {"changed": 1, "carried": 1},
        ["theirs"],
    )
    names = ("SourceVersion", "UpsertedAt", "ProjectId", "BuildingId", "Price", "Rooms")
    assert [site.rows()[1][name] for name in names] == [
        4,
        "1970-01-01T00:00:20.000000Z",
        PROJECT,
        None,
        "1234567.89",
        3,
    ]
    assert site.column(f"SELECT Doors FROM {TABLE} FINAL ORDER BY 1") == [3, 4]
    assert (migrate(site.servers), "PropertyObject" in site.gate().unconfirmed) == ([], False)

    with site.consuming() as consumer, repeating(read):
        site.publish([snapshot(5)])
        until(lambda: guid(5) in site.column("SELECT Id FROM $db.theirs"))
        [undone] = undo(site.servers, OBJECTS)
        until(lambda: not site.members())
        assert not consumer.done()
    assert "consumers of PropertyObject have stopped" in undone.warnings[0]
    assert site.select(f"SELECT * FROM {TABLE} FINAL ORDER BY Id") == theirs


def test_a_materialized_view_gets_what_the_live_consumer_had_not_stored_before_the_swap(site):
    site.publish([snapshot(1)])
    site.cli("consume", "dimensions", "--until-caught-up")
    site.sql(f"CREATE MATERIALIZED VIEW $db.theirs ENGINE = Memory AS SELECT Id FROM {TABLE}")
    site.publish([snapshot(2)])
    rebuild(site.servers, OBJECTS)
    assert site.column("SELECT Id FROM $db.theirs") == [guid(2)]


def test_a_fact_is_replaced_only_by_its_own_record_and_never_dropped_unasked(site):
    site.publish_catalogue(objects=1)
    backfill(site.servers)
    site.publish([price(1, 1), price(1, 2), price(1, 3)], "prices", partition=0)
    backfill_prices(site.servers)
    whole = site.rows("prices")
    site.publish([price(1, 2, NewPrice=7)], "prices", partition=0)
    site.expire(0, before=2, stream="prices")
    site.alter("UPDATE NewPrice = 1 WHERE Version = 3", "prices")

    [changes] = rebuild(site.servers, ["prices"])
    assert (fates(changes), site.rows("prices")) == ({"changed": 1, "carried": 2}, whole)

    [changes] = rebuild(site.servers, ["prices"], drop_unlogged=True)
    assert [fact["NewPrice"] for fact in site.rows("prices")] == ["7.00", "301.50"]


def test_a_rebuild_does_not_drop_the_table_that_an_unfinished_undo_needs(site):
    site.publish([snapshot(1)])
    site.backfill()
    forge(site, 500, 1)
    rebuild(site.servers, OBJECTS, drop_unlogged=True)
    producer = site.transaction()
    site.publish([snapshot(3)], producer=producer)
    with pytest.raises(Fatal, match="transaction is still open"):
        undo(site.connect(retry_seconds=0), OBJECTS)
    producer.abort_transaction()

    refusal = site.follow(site.findings()["run-failed"]["action"], exits=1).stderr
    site.follow(refusal)
    assert site.versions() == {1: 1, 500: 1}


def test_repeating_a_rebuild_of_two_streams_keeps_the_first_ones_undo(site):
    site.publish_catalogue(objects=1)
    backfill(site.servers)
    backfill_prices(site.servers)
    forge(site, 500, 1)
    both, producer = [*OBJECTS, "prices"], site.transaction()
    site.publish([price(1, 2)], "prices", producer)
    with pytest.raises(Fatal, match="transaction is still open"):
        rebuild(site.connect(retry_seconds=0), both, drop_unlogged=True)
    producer.abort_transaction()

    assert [c.outcome for c in rebuild(site.servers, both, drop_unlogged=True)] == ["swapped"] * 2
    undo(site.servers, OBJECTS)
    assert sorted(site.versions()) == [1, 500]
    assert rebuild(site.servers, both, drop_unlogged=True)[0].counts["dropped"] == 1
    assert rebuild(site.servers, both)[0].counts["unchanged"] == 1


def test_rows_under_a_former_id_are_never_kept_beside_their_new_rows(site):
    site.publish([snapshot(1, FlatId=guid(7))])
    site.backfill()
    moved = COLUMNS + "Id = { from = 'FlatId' }"
    with pytest.raises(Fatal, match="--drop-unlogged"):
        rebuild(site.servers, OBJECTS, moved)
    assert list(site.versions()) == [1]
    rebuild(site.servers, OBJECTS, moved, drop_unlogged=True)
    assert list(site.versions()) == [7]
