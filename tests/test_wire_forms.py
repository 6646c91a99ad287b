"""Every ordinary spelling gives the clean record's columns; every bad record one dead letter."""

import json
import re
from decimal import Decimal

import pytest
from pydantic.alias_generators import to_camel, to_snake

from devstats.backfill import backfill, backfill_prices
from tests.support.samples import DEVELOPER, encode, guid, price, snapshot, without
from tests.support.site import Site


def renamed(record, rename):
    if not isinstance(record, dict):
        return record
    return {rename(name): renamed(value, rename) for name, value in record.items()}


def camel(record):
    return renamed(record, lambda name: to_camel(to_snake(name)))


def respelled(record, kind, spell):
    return {n: spell(v) if isinstance(v, kind) else v for n, v in record.items()}


def retimed(record, time):
    return record | {"ChangedAt" if "ChangedAt" in record else "UpsertedAt": time}


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


FORMS = {
    "clean": lambda r: r,
    "camelCase": camel,
    "snake_case": lambda r: renamed(r, to_snake),
    "indented": lambda r: b"\r\n " + encode(r).replace(b',"', b',\r\n\t"') + b"\n",
    "indented inside": lambda r: encode(r).replace(b',"', b',\n  "'),
    "unknown fields": lambda r: r | {"Floor": 3, "data": {"x": [1, '}"\\']}, "E": Decimal("1e999")},
    "64 levels": lambda r: r | {"Deep": nested(63)},
    "quoted numbers": lambda r: respelled(r, Decimal | int, str),
    "trailing zeros": lambda r: respelled(r, Decimal, lambda d: Decimal(f"{d:.4f}")),
    "forty zeros": lambda r: respelled(r, Decimal, lambda d: f"{d:.40f}"),
    "exponents": lambda r: respelled(r, Decimal, lambda d: Decimal(f"{d:E}")),
    "quoted exponents": lambda r: respelled(r, Decimal, lambda d: f"{d:E}"),
    "fractional long": lambda r: r | {"Version": Decimal("1.0")},
    "UTC": lambda r: retimed(r, "2026-03-01T09:30:45.123456Z"),
    "far west": lambda r: retimed(r, "2026-02-28T23:45:45.1234569-09:45"),
    "upper-case Guids": lambda r: respelled(r, str, lambda s: s.upper() if "-abcd-" in s else s),
    "braced Guids": lambda r: respelled(r, str, lambda s: f"{{{s}}}" if "-abcd-" in s else s),
    "escaped Cyrillic": lambda r: json.dumps(r, default=str).encode(),
    "BOM": lambda r: b"\xef\xbb\xbf" + encode(r),
    "registry prefix": lambda r: b"\0\0\0\0\x7b" + encode(r),
    "MassTransit": lambda r: {
        "messageType": ["urn:x"],
        "message": camel(respelled(r, Decimal, str)),
    },
    "CloudEvents": lambda r: {"specversion": "1.0", "version": "7", "data": r},
    "Debezium": lambda r: {"schema": {"type": "struct"}, "payload": r},
    "Debezium string": lambda r: {"payload": encode(r).decode()},
    "envelope with a version": lambda r: {"id": guid(999), "version": 9, "payload": r},
    "body with versioned data": lambda r: r | {"data": {"Id": guid(999), "Version": 9}},
    "null under the other name": lambda r: r | {"DeveloperId": None},
    "bare string": lambda r: encode(encode(r).decode()),
    "other ContractVersion": lambda r: r | {"ContractVersion": 2},
}
ZERO = "00000000-0000-0000-0000-000000000000"
BAD_SNAPSHOTS = [
    (b"not json", "record: is not JSON"),
    (b"", "record: is not JSON"),
    (b'{"Id": "\xff"}', "record: is not JSON"),
    (b"[1]", "record: is not a JSON object"),
    (without(snapshot(1), "Id"), "Id: is missing"),
    (without(snapshot(1), "Version"), "Version: is missing"),
    ({"message": without(camel(snapshot(1)), "version")}, "Version: is missing"),
    (snapshot(1, Id=None), "Id: is missing"),
    (snapshot(1, Id=ZERO), "Id: is the zero Guid"),
    (snapshot(1, Id=17), "Id: is not a Guid"),
    (snapshot(1, Version=True), "Version: is not a number"),
    (snapshot(1, Version=Decimal("1.5")), "Version: is not a whole number"),
    (snapshot(1, Version=2**63), "Version: is beyond Int64"),
    (snapshot(1, Deep=nested(64)), "record: is nested deeper than 64 levels"),
    (b"[" * 100_000, "record: is nested deeper than 64 levels"),
    (snapshot(1, Name="x" * 8 * 2**20), "record: is larger than 8 MiB"),
]
NO_TIME = "ChangedAt: is not an ISO time with a zone, in the years 1900 to 2299"
BAD_PRICES = [
    (without(price(1), "NewPrice"), "NewPrice: is missing"),
    (price(1, NewPrice=None), "NewPrice: is missing"),
    (price(1, NewPrice=-1), "NewPrice: is negative"),
    (price(1, NewPrice=Decimal("1.005")), "NewPrice: has more than 2 decimals"),
    (price(1, NewPrice=Decimal("999999999999.990001")), "NewPrice: has more than 2 decimals"),
    (price(1, NewPrice=f"1.{'0' * 40}1"), "NewPrice: has more than 2 decimals"),
    (price(1, NewPrice=10**12), "NewPrice: is beyond numeric(14,2)"),
    (price(1, NewPrice="1,5"), "NewPrice: is not a number"),
    (price(1, NewPrice="NaN"), "NewPrice: is not a number"),
    (price(1, OldPrice=Decimal("-0.01")), "OldPrice: is negative"),
    (camel(price(1, PricePerMeter="x")), "PricePerMeter: is not a number"),
    (price(1, PropertyObjectId=ZERO), "PropertyObjectId: is the zero Guid"),
    (without(price(1), "CurrencySnapshot"), "CurrencySnapshot.IsoCode: is missing"),
    (price(1, ChangedAt="2026-03-01T12:30:45"), NO_TIME),
    (price(1, ChangedAt="0001-01-01T00:00:00+00:00"), NO_TIME),
    (price(1, ChangedAt="2026-02-30T00:00:00Z"), NO_TIME),
    (price(1, ChangedAt=1772357445), NO_TIME),
]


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
        "FactId": fact["FactId"],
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
    own = "Id", "Payload", "PropertyObjectId", "FactId", "SourceEventId"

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
    assert caplog.text.count(" Price ") == 1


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
