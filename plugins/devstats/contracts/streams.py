"""A stream ties a contract to its topic and its table."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_type_hints

from pydantic.alias_generators import to_snake

from devstats.contracts import prices
from devstats.contracts.fields import Column, Nullable
from devstats.contracts.snapshots import SNAPSHOTS
from devstats.errors import BadUsage


@dataclass(frozen=True, eq=False)
class Stream:
    name: str
    slug: str
    topic_suffix: str
    contract: type
    wire_names: Mapping[str, Sequence[str]]
    table: str
    columns: Mapping[str, str]
    """Name to type, in the order of a decoded row."""
    key: tuple[str, ...]
    version_column: str
    time_column: str


def _columns(contract: type) -> dict[str, str]:
    columns = {}
    for name, hint in get_type_hints(contract, include_extras=True).items():
        sql_type = next(note.sql_type for note in hint.__metadata__ if isinstance(note, Column))
        nullable = any(isinstance(note, Nullable) for note in hint.__metadata__)
        columns[name] = f"Nullable({sql_type})" if nullable else sql_type
    return columns


def _dimension(snapshot: type) -> Stream:
    name, snake = snapshot.__name__, to_snake(snapshot.__name__)
    slug = snake.replace("_", "-")
    developer_id = ["DeveloperId", "TenantId"]
    columns = {
        "SourceVersion" if column == "Version" else column: sql_type
        for column, sql_type in _columns(snapshot).items()
    }
    return Stream(
        name=name,
        slug=slug,
        topic_suffix=f"{slug}-upserted.v1",
        contract=snapshot,
        wire_names={
            "Id": ["Id", *(developer_id if name == "Developer" else [f"{name}Id"])],
            "DeveloperId": developer_id,
        },
        table=f"dim_{snake}",
        columns=columns | {"UpsertedAt": "DateTime64(6, 'UTC')", "Payload": "String"},
        key=("Id",),
        version_column="SourceVersion",
        time_column="UpsertedAt",
    )


DIMENSIONS = tuple(map(_dimension, SNAPSHOTS))
PRICES = Stream(
    name="prices",
    slug="price-history",
    topic_suffix="property-object-price-changed.v1",
    contract=prices.PriceChanged,
    wire_names=prices.WIRE_NAMES,
    table="fact_property_object_price_history",
    columns=_columns(prices.PriceChanged) | {"FactId": "UUID", "SourceEventId": "String"},
    key=("PropertyObjectId", "Version", "FactId"),
    version_column="Version",
    time_column="ChangedAt",
)
STREAMS = (*DIMENSIONS, PRICES)


def named(name: str, among: Sequence[Stream] = STREAMS) -> Stream:
    """The stream that a person means by `PropertyObject`, `property-object` or its table."""
    for stream in among:
        if _letters(name) in map(_letters, (stream.name, stream.slug, stream.table)):
            return stream
    raise BadUsage(unknown("name", name, [stream.name for stream in among]))


def select(names: Iterable[str] | None, among: Sequence[Stream]) -> list[Stream]:
    """The named streams, parents first; all of them if none is named."""
    listed = [names] if isinstance(names, str) else names or []
    chosen = {named(name, among) for text in listed for name in text.split(",") if name.strip()}
    if listed and not chosen:
        raise BadUsage(unknown("name", "", [stream.name for stream in among]))
    return [stream for stream in among if stream in chosen or not chosen]


def unknown(kind: str, given: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(given, known, n=1, cutoff=0.5)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"Unknown {kind} {given!r}.{hint} Choose from: {', '.join(known)}."


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
