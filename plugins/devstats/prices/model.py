"""What a look-up finds: one object, one place with its flats, or several matches."""

from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from devstats.clickhouse.price_queries import Description, IndexDay, Place, Point, Price
from devstats.prices.search import Match, natural_order

KOPECK = Decimal("0.01")
TOP_MOVERS = 5


@dataclass(frozen=True)
class ObjectPrices:
    id: str
    description: Description
    hierarchy: list[Place]
    current: Price | None
    history: list[Point]
    as_of: datetime | None


@dataclass(frozen=True)
class Flat(Description):
    price: Decimal | None = None
    price_per_meter: Decimal | None = None
    currency_id: int | None = None
    currency: str | None = None
    growth_percent: float | None = None

    @classmethod
    def of(cls, description: Description, price: Price | None, growth: float | None) -> Flat:
        priced = {n: v for n, v in vars(price).items() if n != "version"} if price else {}
        return cls(**vars(description) | priced, growth_percent=growth)


@dataclass(frozen=True)
class PriceRange:
    currency: str
    objects: int
    lowest: Decimal
    highest: Decimal
    mean_per_meter: Decimal | None


@dataclass(frozen=True)
class PlacePrices:
    place: Place
    hierarchy: list[Place]
    children: list[Place]
    ranges: list[PriceRange]
    """One for each currency. Today's leave out what is sold or removed."""
    index: list[IndexDay]
    top_movers: list[Flat]
    flats: list[Flat]
    as_of: datetime | None


@dataclass(frozen=True)
class Matches:
    text: str
    matches: list[Match]
    has_more: bool = False


def price_ranges(flats: list[Flat], is_today: bool) -> list[PriceRange]:
    # A status has no history, so only today's range can leave out what is sold.
    counted = [
        f
        for f in flats
        if f.price is not None and not (is_today and (f.status or "").casefold() == "sold")
    ]
    known = {flat.currency_id for flat in counted} - {None}
    # A snapshot need not name its currency. Where there is only one, it is that one.
    only = next(iter(known)) if len(known) == 1 else None
    by_currency: dict[int | None, list[Flat]] = {}
    for flat in counted:
        currency_id = only if flat.currency_id is None else flat.currency_id
        by_currency.setdefault(currency_id, []).append(flat)
    return [_range(currency_id, alike) for currency_id, alike in by_currency.items()]


def top_movers(flats: list[Flat]) -> list[Flat]:
    moved = [flat for flat in flats if flat.growth_percent and flat.price is not None]
    return sorted(moved, key=lambda flat: -abs(flat.growth_percent or 0))[:TOP_MOVERS]


def sorted_flats(flats: list[Flat], by: str) -> list[Flat]:
    """`by` is a field's name, with `-` before it for the highest first.

    Flats with no value go last.
    """
    name = by.removeprefix("-")

    def key(flat: Flat) -> Any:
        value = getattr(flat, name)
        return natural_order(value) if isinstance(value, str) else value

    known = [flat for flat in flats if vars(flat).get(name) is not None]
    unknown = [flat for flat in flats if vars(flat).get(name) is None]
    return sorted(known, key=key, reverse=by != name) + unknown


def currency_name(code: str | None, currency_id: int | None) -> str:
    """A snapshot has only the currency's id."""
    return code or ("" if currency_id is None else f"currency {currency_id}")


def _range(currency_id: int | None, flats: list[Flat]) -> PriceRange:
    prices = [flat.price for flat in flats if flat.price is not None]
    per_meter = [flat.price_per_meter for flat in flats if flat.price_per_meter is not None]
    mean = (
        (sum(per_meter, Decimal()) / len(per_meter)).quantize(KOPECK, ROUND_HALF_UP)
        if per_meter
        else None
    )
    code = next((flat.currency for flat in flats if flat.currency), None)
    return PriceRange(currency_name(code, currency_id), len(prices), min(prices), max(prices), mean)
