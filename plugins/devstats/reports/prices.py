"""The prices of an object or a place."""

from datetime import UTC, datetime, time

from devstats.clickhouse.price_queries import OBJECT, Description, Place
from devstats.prices import Found
from devstats.prices.model import Flat, Matches, ObjectPrices, PlacePrices, currency_name
from devstats.reports.blocks import Block, Chart, ChartPoint, Link, Table, money, number, percent

FLAT_COLUMNS = {
    "Flat": "number",
    "Building": "building",
    "Floor": "floor",
    "Area, m²": "area",
    "Status": "status",
    "Price": "price",
    "Per m²": "price_per_meter",
    "Growth": "growth_percent",
}
"""Each heading, with the field of `Flat` that it shows."""


def title(found: Found) -> str:
    match found:
        case Matches():
            return f"Matches for «{found.text}»" if found.text else "Developers"
        case PlacePrices():
            return found.place.name or f"{found.place.dimension} {found.place.id}"
        case ObjectPrices():
            flat_number = found.description.number
            return f"Flat {flat_number}" if flat_number else f"Object {found.id}"


def of_prices(found: Found) -> list[Block]:
    match found:
        case Matches():
            return _of_matches(found)
        case PlacePrices():
            return _of_place(found)
        case ObjectPrices():
            return _of_object(found)


def flats(heading: str, listed: list[Flat]) -> Table:
    rows: list[list[str]] = [
        [
            link(flat.number or flat.id[:8], flat.id),
            link(flat.building, flat.building_id),
            "-" if flat.floor is None else str(flat.floor),
            _area(flat),
            _status(flat),
            money(flat.price, currency_name(flat.currency, flat.currency_id)),
            money(flat.price_per_meter),
            percent(flat.growth_percent),
        ]
        for flat in listed
    ]
    return Table(heading, list(FLAT_COLUMNS), rows)


def link(name: str | None, id_: str | None) -> str:
    return Link(name or id_, f"prices/{id_}") if id_ else name or "-"


def _of_matches(found: Matches) -> list[Block]:
    rows: list[list[str]] = [
        ["Flat" if m.dimension == OBJECT else m.dimension, link(" / ".join(m.names), m.id), m.id]
        for m in found.matches
    ]
    more = ["There are more. Add words to narrow the search."] if found.has_more else []
    return [Table("", ["Level", "Name", "Id"], rows), *more]


def _of_place(found: PlacePrices) -> list[Block]:
    which = f"Priced at {found.as_of:%Y-%m-%d %H:%M} UTC" if found.as_of else "On sale"
    ranges = [
        f"{which}: {r.objects:,} objects, "
        f"from {money(r.lowest)} to {money(r.highest, r.currency)}. "
        f"Mean per m²: {money(r.mean_per_meter, r.currency)}."
        for r in found.ranges
    ]
    points = [
        ChartPoint(
            datetime.combine(day.day, time(), UTC),
            day.growth_percent,
            f"{day.day}: {percent(day.growth_percent)}, "
            f"{money(day.mean_per_meter, day.currency)} per m², "
            f"{number(day.objects)} objects",
        )
        for day in found.index
        if day.growth_percent is not None
    ]
    growth = [f"Growth, like for like: {percent(day.growth_percent)}." for day in found.index[-1:]]
    return [
        *(ranges or [f"{which}: no objects."]),
        *growth,
        Chart("Price index", points, "{:+.1f}%"),
        _places(f"{found.children[0].dimension}s" if found.children else "", found.children),
        flats("Top movers", found.top_movers),
    ]


def _of_object(found: ObjectPrices) -> list[Block]:
    flat = found.description
    facts = {
        "Number": flat.number,
        "Floor": flat.floor,
        "Area": flat.area and f"{_area(flat)} m²",
        "Status": _status(flat),
    }
    rows = [
        [
            str(point.version),
            f"{point.changed_at:%Y-%m-%d %H:%M}",
            money(point.price, point.currency),
            money(point.price_per_meter),
            percent(point.growth_percent),
            point.source,
        ]
        for point in found.history
    ]
    # Amounts in two currencies have no common axis.
    drawn = [point for point in found.history if point.currency == found.history[-1].currency]
    points = [
        ChartPoint(
            p.changed_at,
            float(p.price),
            f"{p.changed_at:%Y-%m-%d %H:%M}: {money(p.price, p.currency)}",
        )
        for p in sorted(drawn, key=lambda point: point.changed_at)
    ]
    return [
        " ".join(f"{name}: {value}." for name, value in facts.items() if value not in (None, "-")),
        _price_line(found),
        Chart("Price", points, "{:,.0f}"),
        Table(
            "Price history",
            ["Version", "Changed (UTC)", "Price", "Per m²", "Growth", "Source"],
            rows,
        ),
        _places("Hierarchy", found.hierarchy),
    ]


def _price_line(found: ObjectPrices) -> str:
    if (held := found.current) is None:
        return f"The object {'had no price then' if found.as_of else 'has no current price'}."
    amount = money(held.price, currency_name(held.currency, held.currency_id))
    if found.as_of:
        return f"Price at {found.as_of:%Y-%m-%d %H:%M} UTC: {amount}."
    return f"Current price: {amount} (Version {held.version})."


def _places(heading: str, places: list[Place]) -> Table:
    rows: list[list[str]] = [
        [p.dimension, link(p.name, p.id) if p.name else "-", p.id or "-"] for p in places
    ]
    return Table(heading, ["Level", "Name", "Id"], rows)


def _area(flat: Description) -> str:
    return "-" if flat.area is None else f"{flat.area.normalize():f}"


def _status(flat: Description) -> str:
    return "Removed" if flat.is_removed else flat.status or "-"
