"""The price contract's rules on delivery and compatibility, and the views, before any merge."""

import uuid
from decimal import Decimal

import pytest

from devstats.backfill import backfill, backfill_prices
from devstats.contracts.streams import STREAMS
from devstats.errors import Blocked
from tests.support.samples import (
    BUILDING,
    DEVELOPER,
    LAYOUT,
    PROJECT,
    guid,
    price,
    snapshot,
    without,
)

MESSAGE = guid(500)


@pytest.fixture
def site(site):
    for stream in STREAMS:
        site.sql(f"SYSTEM STOP MERGES $db.{stream.table}")
    site.open_gate()
    return site


def deliver(site, *events, **options):
    site.publish(events, "prices", **options)
    return backfill_prices(site.servers).dimensions[0]


def history(site, columns="Version, NewPrice"):
    rows = site.select(
        f"SELECT {columns} FROM $db.price_history ORDER BY PropertyObjectId, Version"
    )
    return [tuple(row.values()) for row in rows]


def current(site):
    return [
        tuple(row.values()) for row in site.select("SELECT Price, Version FROM $db.current_price")
    ]


def gaps(site):
    rows = site.select(
        "SELECT Dimension, Id, ReferredBy FROM $db.dimension_gaps ORDER BY Dimension"
    )
    return [tuple(row.values()) for row in rows]


def test_a_redelivery_in_another_batch_partition_or_month_is_one_point(site):
    headers = {"MessageId": MESSAGE}
    deliver(site, price(1), price(1), headers=headers, partition=0, timestamp=1_700_000_000_000)
    deliver(site, price(1), headers=headers, partition=1, timestamp=1_790_000_000_000)

    assert site.column("SELECT count() FROM $db.fact_property_object_price_history") == [2]
    assert [(f["FactId"], f["SourceEventId"]) for f in site.rows("prices")] == [(MESSAGE, MESSAGE)]
    assert history(site) == [(1, "100.50")]


def test_a_resend_under_a_new_message_id_is_two_facts_and_one_point(site):
    deliver(site, price(1), headers={"MessageId": guid(502)})
    deliver(site, price(1, NewPrice=7), headers={"MessageId": guid(501)})

    assert len(site.rows("prices")) == 2
    assert history(site) == [(1, "100.50")]
    assert current(site) == [("100.50", 1)]


@pytest.mark.parametrize(
    ("event", "headers"),
    [
        *[(price(1), [(name, MESSAGE)]) for name in ("cap-msg-id", "ce_id", "x-message-id", "id")],
        (price(1), [("messageid", MESSAGE.upper())]),
        (price(1), [("id", f'"{MESSAGE}"')]),
        (
            price(1),
            [("MessageId", "old"), ("MessageId", MESSAGE), ("MessageId", None), ("b", b"\xff")],
        ),
        (price(1), [("id", "not this"), ("X-Our-Id", MESSAGE)]),
        (price(1, MessageId=MESSAGE), [("MessageId", str(uuid.UUID(int=0)))]),
        ({"messageId": MESSAGE, "message": price(1)}, []),
        ({"specversion": "1.0", "id": MESSAGE, "data": price(1)}, []),
    ],
)
def test_the_message_id_is_found(site, event, headers):
    site.publish([event], "prices", headers=headers, key="never the key")
    backfill_prices(site.connect(message_id_header="x-our-id"))
    assert [fact["FactId"] for fact in site.rows("prices")] == [MESSAGE]


def test_any_other_id_and_no_id_give_fixed_fact_ids(site):
    """Stored facts depend on these values."""
    for _ in range(2):
        deliver(site, price(1), headers={"cap-msg-id": "1719"})
        deliver(site, price(2))
        deliver(site, price(3), headers={"id": b"\xff\x01"})

    namespace = uuid.UUID("0b1f3c5e-6d0a-4f0e-9d55-7a6c2f9e8b41")
    assert [(fact["FactId"], fact["SourceEventId"]) for fact in site.rows("prices")] == [
        (str(uuid.uuid5(namespace, name)), name) for name in ("1719", f"{guid(2)}:1", "\\xff\x01")
    ]


def test_an_older_version_is_history_but_never_the_current_price(site):
    deliver(site, price(1, 5))
    deliver(site, price(1, 3))
    site.publish([snapshot(1, 4)])
    site.backfill()

    assert current(site) == [("502.50", 5)]
    assert history(site) == [(3, "301.50"), (5, "502.50")]


def test_a_newer_snapshot_moves_the_price_and_the_event_wins_a_tie(site):
    deliver(site, price(1, 5))
    site.publish([snapshot(1, 6, Price=9)])
    site.backfill()
    assert current(site) == [("9.00", 6)]
    deliver(site, price(1, 4))
    assert current(site) == [("9.00", 6)]
    deliver(site, price(1, 6))
    assert current(site) == [("603.00", 6)]


def test_a_snapshot_without_a_price_never_blanks_it(site):
    deliver(site, price(1, 2))
    site.publish([without(snapshot(1, 9), "Price"), snapshot(2, Price=None)])
    site.backfill()
    assert current(site) == [("201.00", 2)]


def test_growth_counts_from_the_first_price_above_zero(site):
    amounts = (0, 200, 250, 150)
    deliver(site, *[price(1, v, NewPrice=amount) for v, amount in enumerate(amounts, 1)])
    deliver(site, price(2, NewPrice=0))
    assert history(site, "GrowthPercent") == [(None,), (0,), (25,), (-25,), (None,)]


def test_a_price_before_its_object_is_stored_and_gains_its_hierarchy(site):
    deliver(site, price(1))
    facts, referrer = site.rows("prices"), ["fact_property_object_price_history"]
    columns = "ProjectId, ProjectName, BuildingId, BuildingName"
    assert history(site, columns) == [(PROJECT, None, None, None)]
    assert ("PropertyObject", guid(1), referrer) in gaps(site)

    site.publish_catalogue(objects=1)
    backfill(site.servers)

    assert history(site, columns) == [(PROJECT, "Имя Project", BUILDING, "Имя Building")]
    assert (gaps(site), site.rows("prices")) == ([], facts)


def test_the_views_show_only_the_newest_dimension_rows(site):
    site.publish_catalogue(objects=1)
    site.publish([snapshot(1, 3, LayoutId=guid(77))])
    backfill(site.servers)
    assert gaps(site) == [("Layout", guid(77), ["dim_property_object"])]
    site.publish([snapshot(1, 4)])
    site.publish([snapshot(0, 2, Id=BUILDING, Name="Новое")], "Building")
    backfill(site.servers)
    deliver(site, price(1))

    [row] = site.select("SELECT * FROM $db.property_object_hierarchy")
    assert (row["BuildingName"], row["LayoutId"], gaps(site)) == ("Новое", LAYOUT, [])
    assert history(site, "BuildingName") == [("Новое",)]


def test_the_six_optional_fields_are_stored_and_come_first(site):
    site.publish_catalogue(objects=1)
    backfill(site.servers)
    ids = {f"{name}Id": guid(60) for name in ("Developer", "Building", "LayoutGroup", "Layout")}
    deliver(site, price(1, AreaTotal=Decimal("41.2345"), OldPricePerMeter=Decimal("1.5"), **ids))

    assert history(site, ", ".join(ids)) == [(DEVELOPER, *[guid(60)] * 3)]
    assert site.rows("prices")[0]["DeveloperId"] == guid(60)
    assert history(site, "TotalArea, BuildingName") == [("41.2345", None)]
    assert site.rows("prices")[0]["OldPricePerMeter"] == "1.50"


def test_the_currency_snapshot_stays_as_published_and_ignores_new_fields(site):
    renamed = {"IsoCode": "RUB", "Name": "Новый рубль", "Sign": "₽", "Digits": 2}
    deliver(site, price(1, 1), price(1, 2, CurrencySnapshot=renamed, AddedInAMinorVersion=1))
    assert history(site, "CurrencyName") == [("Рубль",), ("Новый рубль",)]


def test_an_unknown_source_or_contract_version_warns_once_and_loads(site, caplog):
    events = [price(1, 1, Source="Auction"), price(1, 2, Source="Auction"), price(1, 3, Source=4)]
    deliver(site, *events, headers={"ContractVersion": "2"})

    assert history(site, "Source") == [("Auction",), ("Auction",), ("4",)]
    for warning in (
        "unknown Source 'Auction'",
        "unknown Source '4'",
        "unknown ContractVersion '2'",
    ):
        assert caplog.text.count(warning) == 1


def test_a_bad_point_does_not_block_its_partition(site):
    entry = deliver(site, price(1, 1), price(1, 2, NewPrice=-5), price(1, 3), partition=0)
    assert (entry.rejected, history(site, "Version")) == (1, [(1,), (3,)])


def test_prices_resume_and_retention_of_what_live_stored_is_no_loss(site):
    deliver(site, price(1, 1), partition=0)
    with site.consuming("prices"):
        site.publish([price(1, 2), price(1, 3)], "prices", partition=0)
        site.wait_until_caught_up("prices")
    site.expire(0, before=3, stream="prices")

    assert deliver(site, price(1, 4), partition=0).read == 1
    assert len(history(site)) == 4


def test_a_closed_gate_holds_prices_back(site):
    site.sql("TRUNCATE TABLE $db.backfill_runs")
    with pytest.raises(Blocked, match="Developer, Project, Building"):
        deliver(site, price(1))
    assert site.rows("prices") == []
