"""Every ordinary spelling gives the clean record's columns; every bad record one dead letter."""

import re
from decimal import Decimal

import pytest

from devstats.backfill import backfill, backfill_prices
from devstats.contracts.declaration import ARRIVAL_COLUMNS
from tests.support.forms import BAD_PRICES, BAD_SNAPSHOTS, FORMS, ZERO
from tests.support.samples import DEVELOPER, encode, guid, price, snapshot, without
from tests.support.site import Site


@pytest.fixture(scope="module")
def loaded(home):
    with Site(home, partitions=1) as site:
        for stream, sample, bad in (
            ("PropertyObject", snapshot, BAD_SNAPSHOTS),
            ("prices", price, BAD_PRICES),
        ):
            site.publish([record for record, _ in bad], stream)
            site.publish([form(sample(n)) for n, form in enumerate(FORMS.values(), 1)], stream)
        backfill(site.connect(max_reject_share=1))
        backfill_prices(site.connect(max_reject_share=1))
        yield site


def test_the_clean_records_give_these_columns(loaded):
    [row] = loaded.select(f"SELECT * FROM $db.dim_property_object WHERE Id = '{guid(1)}'")
    assert row == without(snapshot(1), "Version", "TenantId", "Name") | {
        "SourceVersion": 1,
        "UpsertedAt": "2026-03-01T09:30:45.123456Z",
        "DeveloperId": DEVELOPER,
        "TotalArea": "54.3000",
        "Price": "12500001.00",
        "PricePerMeter": "230202.50",
        "Payload": encode(snapshot(1)).decode(),
    }
    fact = next(row for row in loaded.rows("prices") if row["PropertyObjectId"] == guid(1))
    assert {name: value for name, value in fact.items() if value is not None} == without(
        price(1), "OldPrice", "CurrencySnapshot"
    ) | {
        **{name: fact[name] for name in ("FactId", "KafkaTime")},
        "KafkaOffset": len(BAD_PRICES),
        "SourceEventId": f"{guid(1)}:1",
        "NewPrice": "100.50",
        "PricePerMeter": "2.50",
        "ChangedAt": "2026-03-01T09:30:45.123456Z",
        "CurrencyIsoCode": "RUB",
        "CurrencyName": "Рубль",
        "CurrencySign": "₽",
    }


@pytest.mark.parametrize("form", list(FORMS)[1:])
def test_an_ordinary_form_gives_the_clean_columns(loaded, form):
    number = list(FORMS).index(form) + 1
    rows = {row["Id"]: row for row in loaded.rows()}
    facts = {row["PropertyObjectId"]: row for row in loaded.rows("prices")}
    own = "Id", "Number", "Payload", "PropertyObjectId", "FactId", "SourceEventId", *ARRIVAL_COLUMNS

    assert without(rows[guid(number)], *own) == without(rows[guid(1)], *own)
    assert without(facts[guid(number)], *own) == without(facts[guid(1)], *own)
    sent = FORMS[form](snapshot(number))
    text = re.sub(
        rb"^(\xef\xbb\xbf|\0....)", b"", sent if isinstance(sent, bytes) else encode(sent)
    )
    assert rows[guid(number)]["Payload"].encode() == text


@pytest.mark.parametrize(
    ("stream", "bad"), [("PropertyObject", BAD_SNAPSHOTS), ("prices", BAD_PRICES)]
)
def test_each_bad_record_is_one_dead_letter_that_names_the_field(loaded, stream, bad):
    sql = f"SELECT Reason FROM $db.dead_letters WHERE Stream = '{stream}' ORDER BY Offset"
    assert loaded.column(sql) == [reason for _, reason in bad]
    assert len(loaded.rows(stream)) == len(FORMS)


def test_ids_have_other_names_and_an_enum_may_be_a_number(site):
    site.publish([without(snapshot(1), "Id") | {"propertyObjectId": guid(1), "Status": 2}])
    site.publish([{"TenantId": guid(2), "Version": 2**53 + 1}], "Developer")
    backfill(site.servers)

    assert [(row["Id"], row["Status"]) for row in site.rows()] == [(guid(1), "2")]
    assert site.versions("Developer") == {2: 2**53 + 1}


def test_an_optional_value_never_costs_the_row(site, caplog):
    bad = {"Price": Decimal("1.005"), "BuildingId": ZERO, "CurrencyId": 70_000, "Status": {}}
    records = [snapshot(1, UpsertedAt="2026-03-01T12:00:00", **bad), snapshot(2, Price="дорого")]
    site.publish(
        [*records, {"Id": guid(3), "Version": 1, "Price": None}], timestamp=1_700_000_000_123
    )

    entry = site.backfill()

    first, second, third = site.rows()
    assert [first[name] for name in bad] == [None] * 4
    assert (second["Price"], third["Price"], first["TotalArea"]) == (None, None, "54.3000")
    assert first["UpsertedAt"] == third["UpsertedAt"] == "2023-11-14T22:13:20.123000Z"
    assert (entry.written, entry.rejected, entry.nulled) == (3, 0, 6)
    assert caplog.text.count("PropertyObject: Price ") == 1


def test_a_tombstone_is_counted_and_the_row_kept(site):
    site.publish([snapshot(1), None], partition=0, key=guid(1))
    assert site.backfill().tombstones == 1
    assert site.versions() == {1: 1}


def test_the_hosts_zone_changes_nothing(site, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kamchatka")
    site.publish([snapshot(1), {"Id": guid(2), "Version": 1}], timestamp=1_700_000_000_000)
    site.cli("backfill", "PropertyObject")
    times = [row["UpsertedAt"] for row in site.rows()]
    assert times == ["2026-03-01T09:30:45.123456Z", "2023-11-14T22:13:20.000000Z"]
