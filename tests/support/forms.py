"""The ways in which producers write one record, and records that are wrong."""

import base64
import json
from decimal import Decimal

from pydantic.alias_generators import to_camel, to_snake

from devstats.decoding.bodies import TIE
from tests.support.samples import PROJECT, encode, guid, price, snapshot, without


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
    "unknown fields": lambda r: r | {"Rooms": 3, "data": {"x": [1, '}"\\']}, "E": Decimal("1e999")},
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
    "capitals": lambda r: renamed(r, lambda name: name.replace("Id", "ID").replace("Iso", "ISO")),
    "lower case": lambda r: renamed(r, str.lower),
    "upper snake case": lambda r: renamed(r, lambda name: to_snake(name).upper()),
    "kebab case": lambda r: renamed(r, lambda name: to_snake(name).replace("_", "-")),
    "synonyms": lambda r: renamed(
        r, lambda n: {"TotalArea": "AreaTotal", "UpsertedAt": "UpdatedAt"}.get(n, n)
    ),
    "the event's own Id": lambda r: (
        r | {"PropertyObjectId": r.get("Id") or r["PropertyObjectId"], "Id": guid(999)}
    ),
    "an outbox row with a project": lambda r: {
        "id": guid(999),
        "version": 1,
        "projectId": PROJECT,
        "payload": r,
    },
    "an outbox row with a status": lambda r: {
        "Id": guid(999),
        "Version": 1,
        "Status": "Pending",
        "Payload": encode(r).decode(),
    },
    "CloudEvents in base64": lambda r: {
        "specversion": "1.0",
        "data_base64": base64.b64encode(encode(r)).decode(),
    },
    "envelope in an envelope": lambda r: {"payload": {"specversion": "1.0", "data": r}},
    "typed ids": lambda r: respelled(r, str, lambda s: {"Value": s} if "-abcd-" in s else s),
    "an offset in hours": lambda r: retimed(r, "2026-03-01T12:30:45.123456+03"),
    "PostgreSQL's time": lambda r: retimed(r, "2026-03-01 12:30:45.123456+03"),
    "other ContractVersion": lambda r: r | {"ContractVersion": 2},
}
ZERO = "00000000-0000-0000-0000-000000000000"
BAD_SNAPSHOTS = [
    (b"<xml/>", "record: is not JSON: invalid character (byte 0)"),
    (b"{}\n{}", "record: is not JSON: trailing characters (byte 4)"),
    (b'{"Id": "\xff"}', "record: is not JSON: the text is not UTF-8"),
    (
        {"Id": guid(9), "Version": 1, "payload": '{"Id": '},
        "payload: is not JSON: Input data was truncated",
    ),
    ({"Id": guid(9), "Version": 1, "data": {"Id": guid(1), "Version": 1}}, TIE),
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
