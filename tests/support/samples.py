"""Records that can be read at a glance: object 7 has the Id 00000007-...-000000000007."""

from decimal import Decimal

import msgspec

from devstats.contracts.streams import BUILT_IN, DIMENSIONS

ALL_DIMENSIONS = [dimension.name for dimension in DIMENSIONS]
named = BUILT_IN.named
encode = msgspec.json.Encoder(decimal_format="number").encode


def guid(number):
    return f"{number:08x}-abcd-4def-8abc-{number:012x}"


DEVELOPER, PROJECT, BUILDING, LAYOUT_GROUP, LAYOUT = (guid(9000 + n) for n in range(5))
PARENTS = {
    "Developer": DEVELOPER,
    "Project": PROJECT,
    "Building": BUILDING,
    "LayoutGroup": LAYOUT_GROUP,
    "Layout": LAYOUT,
}


def snapshot(number, version=1, **changes):
    return {
        "Id": guid(number),
        "Version": version,
        "UpsertedAt": "2026-03-01T12:30:45.1234560+03:00",
        "TenantId": DEVELOPER,
        "ProjectId": PROJECT,
        "BuildingId": BUILDING,
        "LayoutGroupId": LAYOUT_GROUP,
        "LayoutId": LAYOUT,
        "Name": f"Квартира {number}",
        "Number": str(number),
        "Floor": 3,
        "Status": "Свободна",
        "TotalArea": Decimal("54.3"),
        "Price": Decimal("12500000.00") + version,
        "PricePerMeter": Decimal("230202.5"),
        "CurrencyId": 643,
    } | changes


def price(number, version=1, **changes):
    return {
        "PropertyObjectId": guid(number),
        "TenantId": DEVELOPER,
        "ProjectId": PROJECT,
        "OldPrice": None,
        "NewPrice": Decimal("100.50") * version,
        "CurrencyId": 643,
        "CurrencySnapshot": {"IsoCode": "RUB", "Name": "Рубль", "Sign": "₽"},
        "PricePerMeter": Decimal("2.5"),
        "ChangedAt": "2026-03-01T12:30:45.1234560+03:00",
        "Source": "DeveloperApi",
        "Version": version,
    } | changes


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


def their_snapshot(number, version=1, **changes):
    """As a producer that we did not make up might write it."""
    ours = without(snapshot(number, version), "Name", "Price", "TotalArea", "UpsertedAt")
    theirs = {
        "Title": f"Квартира {number}",
        "Cost": {"Amount": Decimal("5400000.5")},
        "AreaTotal": Decimal("43.2"),
        "UpdatedAt": "2026-03-01T12:30:45+03:00",
        "Rooms": 2,
        "IsDeleted": False,
    }
    return {"Snapshot": ours | theirs | changes}
