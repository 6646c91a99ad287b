"""One object's place in the hierarchy and its price history, from the views."""

from datetime import datetime
from decimal import Decimal
from uuid import UUID

import msgspec

from devstats.clickhouse.database import Database
from devstats.errors import BadUsage

LEVELS = ("Developer", "Project", "Building", "LayoutGroup", "Layout")


class Point(msgspec.Struct):
    version: int
    changed_at: datetime
    price: Decimal
    price_per_meter: Decimal
    currency: str
    growth_percent: float | None
    source: str


class Parent(msgspec.Struct):
    dimension: str
    id: str | None
    name: str | None


class Current(msgspec.Struct):
    price: Decimal
    price_per_meter: Decimal | None
    version: int


class ObjectPrices(msgspec.Struct):
    id: str
    hierarchy: list[Parent]
    current: Current | None
    history: list[Point]

    @property
    def is_known(self) -> bool:
        return bool(self.hierarchy)


def look_up(database: Database, object_id: str) -> ObjectPrices:
    try:
        guid = str(UUID(object_id.strip()))
    except ValueError:
        raise BadUsage(f"{object_id[:100]!r} is not an object's Id, which is a Guid.") from None
    this = "WHERE PropertyObjectId = {id:UUID}"
    history = database.select(
        Point,
        f"""SELECT Version, ChangedAt, NewPrice AS Price, PricePerMeter,
                   CurrencyIsoCode AS Currency, GrowthPercent, Source
            FROM $db.price_history {this} ORDER BY Version""",
        id=guid,
    )
    current = database.select(
        Current,
        f"SELECT Price, PricePerMeter, Version FROM $db.current_price {this}",
        id=guid,
    )
    columns = ", ".join(f"{level}Id, {level}Name" for level in LEVELS)
    # An object that has not arrived yet still has the ids that its events carry.
    rows = database.select(
        dict,
        f"SELECT {columns} FROM $db.property_object_hierarchy {this}",
        id=guid,
    ) or database.select(
        dict,
        f"SELECT {columns} FROM $db.price_history {this} ORDER BY Version DESC LIMIT 1",
        id=guid,
    )
    hierarchy = [Parent(n, row[f"{n}Id"], row[f"{n}Name"]) for row in rows for n in LEVELS]
    return ObjectPrices(guid, hierarchy, next(iter(current), None), history)
