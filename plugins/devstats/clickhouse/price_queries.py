"""What `devstats prices` and the page read from the price views."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date, datetime
from decimal import Decimal

from devstats.clickhouse.database import Database
from devstats.clickhouse.views import Views
from devstats.contracts.streams import BUILT_IN

LEVELS = ("Developer", "Project", "Building", "LayoutGroup", "Layout")
OBJECT = "PropertyObject"
AT = "{at:DateTime64(6, 'UTC')}"


@dataclass(frozen=True)
class Place:
    """A developer, project, building, layout group, layout or object."""

    dimension: str
    id: str | None
    name: str | None
    parent_id: str | None = None


@dataclass(frozen=True)
class Point:
    version: int
    changed_at: datetime
    price: Decimal
    price_per_meter: Decimal
    currency: str
    growth_percent: float | None
    source: str
    old_price: Decimal | None


@dataclass(frozen=True)
class Price:
    id: str
    price: Decimal
    price_per_meter: Decimal | None
    currency_id: int | None
    currency: str | None
    version: int | None = None


@dataclass(frozen=True)
class Description:
    id: str
    number: str | None = None
    floor: int | None = None
    area: Decimal | None = None
    status: str | None = None
    is_removed: bool = False
    building_id: str | None = None
    building: str | None = None


@dataclass(frozen=True)
class _Candidate(Description):
    is_here: bool = True

    @property
    def description(self) -> Description | None:
        described = {one.name: getattr(self, one.name) for one in fields(Description)}
        return Description(**described) if self.is_here else None


@dataclass(frozen=True)
class IndexDay:
    day: date
    objects: int
    lowest_price: Decimal | None
    highest_price: Decimal | None
    mean_per_meter: Decimal | None
    growth_percent: float | None
    currency: str | None


def places(database: Database, levels: Sequence[str], id_: str | None = None) -> list[Place]:
    """Every place of those levels, or the one with that id."""
    parents = {"Project": "DeveloperId", **dict.fromkeys(LEVELS[2:], "ProjectId")}
    arms = [
        f"""SELECT '{level}' AS Dimension, Id, toString(Name) AS Name,
                   {parents.get(level, "CAST(NULL, 'Nullable(UUID)')")} AS ParentId
            FROM $db.{BUILT_IN.named(level).table} FINAL {"WHERE Id = {id:UUID}" if id_ else ""}"""
        for level in levels
    ]
    return database.select(
        Place, f"SELECT * FROM ({' UNION ALL '.join(arms)})", **({"id": id_} if id_ else {})
    )


def numbered(database: Database, number: str, within: Sequence[Place], limit: int) -> list[Place]:
    """The objects with that number in those places; anywhere if there are none."""
    conditions = [
        f"{level}Id IN ({', '.join(ids)})"
        for level in LEVELS
        if (ids := [repr(place.id) for place in within if place.dimension == level])
    ]
    matches = (
        f"({' OR '.join(conditions) or 'true'}) AND lowerUTF8(toString(Number)) = {{number:String}}"
    )
    table = f"$db.{BUILT_IN.named(OBJECT).table}"
    # Finding the ids without FINAL first spares collapsing the whole table.
    sql = f"""SELECT '{OBJECT}' AS Dimension, Id, toString(Number) AS Name,
                     coalesce(BuildingId, ProjectId) AS ParentId
              FROM {table} FINAL
              WHERE Id IN (SELECT Id FROM {table} WHERE {matches} LIMIT {limit * 10:d})
                AND {matches} LIMIT {limit:d}"""
    return database.select(Place, sql, number=number)


def parents_of_object(database: Database, id_: str) -> list[Place]:
    """Empty if neither a snapshot nor an event of it is stored."""
    columns = ", ".join(f"{level}Id, {level}Name" for level in LEVELS)
    this = "WHERE PropertyObjectId = {id:UUID}"
    # An object that has not arrived yet still has the ids that its events carry.
    rows = database.select(
        dict, f"SELECT {columns} FROM $db.property_object_hierarchy {this}", id=id_
    ) or database.select(
        dict,
        f"SELECT {columns} FROM $db.price_history {this} ORDER BY Version DESC LIMIT 1",
        id=id_,
    )
    return [
        Place(level, row[f"{level}Id"], row[f"{level}Name"]) for row in rows for level in LEVELS
    ]


@dataclass(frozen=True)
class Scope:
    """One object, or all the objects of one place, as they are now or were at a time."""

    database: Database
    views: Views
    place: Place
    at: datetime | None

    def history(self) -> list[Point]:
        sql = f"""SELECT Version, ChangedAt, NewPrice AS Price, PricePerMeter,
                         CurrencyIsoCode AS Currency, GrowthPercent, Source, OldPrice
                  FROM {self._view("price_history")}
                  WHERE {self._by_then("ChangedAt")} ORDER BY Version"""
        return self.database.select(Point, sql, **self._values)

    def prices(self) -> list[Price]:
        view, version = ("price_as_of", "") if self.at else ("current_price", ", Version")
        sql = f"""SELECT PropertyObjectId AS Id, Price, PricePerMeter, CurrencyId,
                         CurrencyIsoCode AS Currency{version} FROM {self._view(view)}"""
        return self.database.select(Price, sql, **self._values)

    def descriptions(self) -> dict[str, Description | None]:
        """By id. None for an object that was once in this place, and is now in another."""
        sql = f"""SELECT PropertyObjectId AS Id, Number, Floor, TotalArea AS Area,
                         Status, IsRemoved, BuildingId, BuildingName AS Building,
                         toBool(ifNull({self._is_member}, true)) AS IsHere
                  FROM {self._view("property_object_hierarchy")}"""
        rows = self.database.select(_Candidate, sql, **self._values)
        return {row.id: row.description for row in rows}

    def growth(self) -> dict[str, float | None]:
        """The growth in percent of each object that has an event."""
        rows = self.database.select(
            dict, f"SELECT * FROM {self._view('_latest_growth')}", **self._values
        )
        return {row["PropertyObjectId"]: row["GrowthPercent"] for row in rows}

    def index(self) -> list[IndexDay]:
        day = f"toDate32({AT}, '{self.views.mapping.time_zone}')"
        sql = f"""SELECT Day, Objects, LowestPrice, HighestPrice, MeanPerMeter, GrowthPercent,
                         CurrencyIsoCode AS Currency
                  FROM {self._view("_price_index")}
                  WHERE {self._is_member} AND {self._by_then("Day", day)} ORDER BY Day"""
        return self.database.select(IndexDay, sql, **self._values)

    @property
    def _is_member(self) -> str:
        return f"{self.place.dimension}Id = {{id:UUID}}"

    @property
    def _values(self) -> dict[str, object]:
        at = {"at": self.at.strftime("%Y-%m-%d %H:%M:%S.%f")} if self.at else {}
        return {"id": self.place.id, **at}

    def _by_then(self, column: str, limit: str = AT) -> str:
        return f"{column} <= {limit}" if self.at else "true"

    def _view(self, name: str) -> str:
        """The view's own query, reading only this scope's rows."""
        group = f"{self.place.dimension}Id"
        is_object = self.place.dimension == OBJECT
        members = "{id:UUID}" if is_object else self.views.query("_members", group=group)
        query = self.views.query(name, members, group=group, by_then=self._by_then("ChangedAt"))
        return f"({query})"
