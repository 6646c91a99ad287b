"""Looks up the prices of an object or a place, by its Guid or by words from its name."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from uuid import UUID
from zoneinfo import ZoneInfo

from devstats.clickhouse import catalog, price_queries
from devstats.clickhouse.price_queries import LEVELS, OBJECT, Description, Place, Scope
from devstats.clickhouse.views import Views
from devstats.errors import BadUsage, NotFound
from devstats.prices.model import Flat, Matches, ObjectPrices, PlacePrices, price_ranges, top_movers
from devstats.prices.search import MAX_MATCHES, Catalogue, Match, natural_order
from devstats.runtime.logs import correlated_threads
from devstats.servers import Servers

MAX_TEXT = 300
CHILD_LEVELS = {"Developer": "Project", "Project": "Building"}

Found = ObjectPrices | PlacePrices | Matches


def look_up(servers: Servers, text: str, as_of: str | None = None) -> Found:
    """`as_of` is a date, which means its end in the mapping's time zone, or an ISO time."""
    if len(text) > MAX_TEXT:
        raise BadUsage(f"Search with at most {MAX_TEXT} characters.")
    database, mapping = servers.clickhouse, servers.mapping()
    at = _moment(as_of, mapping.time_zone) if as_of else None
    if (guid := _guid(text)) is None:
        matches = Catalogue(database).search(text)
        if not matches:
            raise NotFound(
                f"No developer, project, building or flat matches {text!r}. Try fewer words."
            )
        if len(matches) > 1:
            return Matches(text, matches[:MAX_MATCHES], len(matches) > MAX_MATCHES)
        guid = matches[0].id
    views = Views(mapping, catalog.read(database).tables)
    if places := price_queries.places(database, LEVELS, guid):
        return _of_place(Scope(database, views, places[0], at))
    if hierarchy := price_queries.parents_of_object(database, guid):
        return _of_object(Scope(database, views, Place(OBJECT, guid, None), at), hierarchy)
    raise NotFound(f"No snapshot and no price with the Id {guid} is stored. Check the Id.")


def developers(servers: Servers) -> Matches:
    """Where browsing begins."""
    places = price_queries.places(servers.clickhouse, ["Developer"])
    matches = [Match(place.dimension, str(place.id), [place.name or "-"]) for place in places]
    return Matches("", sorted(matches, key=lambda match: natural_order(match.names[0])))


def _of_object(scope: Scope, hierarchy: list[Place]) -> ObjectPrices:
    id_ = str(scope.place.id)
    description = scope.descriptions().get(id_) or Description(id_)
    return ObjectPrices(
        id_, description, hierarchy, next(iter(scope.prices()), None), scope.history(), scope.at
    )


def _of_place(scope: Scope) -> PlacePrices:
    with correlated_threads(5) as threads:
        index, priced = threads.submit(scope.index), threads.submit(scope.prices)
        described, grown = threads.submit(scope.descriptions), threads.submit(scope.growth)
        catalogue = Catalogue(scope.database)
    prices = {price.id: price for price in priced.result()}
    descriptions = {id_: Description(id_) for id_ in prices} | described.result()
    flats = [
        Flat.of(description, prices.get(id_), grown.result().get(id_))
        for id_, description in descriptions.items()
        if description
    ]
    flats.sort(key=lambda flat: (natural_order(flat.building), natural_order(flat.number), flat.id))
    return PlacePrices(
        place=scope.place,
        hierarchy=catalogue.lineage(scope.place)[:-1],
        children=catalogue.children(scope.place.id, CHILD_LEVELS.get(scope.place.dimension, "")),
        ranges=price_ranges(flats, is_today=scope.at is None),
        index=index.result(),
        top_movers=top_movers(flats),
        flats=flats,
        as_of=scope.at,
    )


def _guid(text: str) -> str | None:
    try:
        return str(UUID(text.strip(" \t\r\n\"'«»")))
    except ValueError:
        return None


def _moment(text: str, zone: str) -> datetime:
    text = re.sub(r"^(\d\d)\.(\d\d)\.(\d{4})$", r"\3-\2-\1", text.strip())
    moment = None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        moment = datetime.combine(date.fromisoformat(text), time.max)
    if moment is None or not 1901 <= moment.year <= 2298:
        raise BadUsage(f"{text[:50]!r} is not a date. Write it as 2026-03-01 or 01.03.2026.")
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).astimezone(UTC)
