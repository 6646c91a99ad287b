"""The mapping file's format: what may be written where. `mapping` gives it its meaning."""

import re
import tomllib
import zoneinfo
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from devstats.contracts.declaration import Need
from devstats.contracts.names import Path, closest, fold, unknown
from devstats.errors import BadUsage

MAX_BYTES = 64 * 2**10
WHOLE_RECORD = "."


class Mistake(BadUsage):
    def __init__(self, key: str, advice: str) -> None:
        super().__init__(f"The mapping has a mistake at {key}: {advice}")


def _listed(value: object) -> list[str]:
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list) or not values or not all(isinstance(v, str) for v in values):
        raise ValueError('Write a name in quotes, or a list of them: "A.B" or ["A.B", "C"].')
    return list(dict.fromkeys(value.strip() for value in values))


def _paths(value: object) -> list[Path]:
    paths = [() if text == WHOLE_RECORD else tuple(text.split(".")) for text in _listed(value)]
    if any(not fold(name) or "[" in name for path in paths for name in path):
        raise ValueError('A path is field names joined by dots, such as "Cost.Amount".')
    return paths


def _field_paths(paths: list[Path]) -> list[Path]:
    if () in paths:
        raise ValueError('Name a field, such as "Cost.Amount".')
    return paths


def _topics(value: object) -> list[str]:
    topics = _listed(value)
    if not all(re.fullmatch(r"[A-Za-z0-9_.-]{1,200}", topic) for topic in topics):
        raise ValueError("A topic's name has only letters, digits, dots, dashes and underscores.")
    return topics


FieldPaths = Annotated[list[Path], BeforeValidator(_paths), AfterValidator(_field_paths)]


class ColumnEntry(BaseModel, extra="forbid", frozen=True):
    paths: FieldPaths | None = Field(None, alias="from")
    type: str | None = None
    refers: str | None = None


class BuiltInColumnEntry(ColumnEntry, frozen=True):
    need: Need = "optional"
    if_unfilled: Literal["ignore", "note", "attention"] | None = None
    few_values: bool = False


class StreamEntry(BaseModel, extra="forbid", frozen=True):
    topics: Annotated[list[str], BeforeValidator(_topics)] | None = None
    body: Annotated[list[Path], BeforeValidator(_paths)] | None = None
    removed: FieldPaths | None = None
    columns: dict[str, Any] = {}


def read(text: str) -> tuple[str | None, dict[str, StreamEntry]]:
    """The time zone, and each stream's entry by its name as written."""
    if len(text.encode()) > MAX_BYTES:
        raise BadUsage(f"The mapping is larger than {MAX_BYTES // 2**10} KiB.")
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadUsage(f"The mapping is not valid TOML: {error}.") from None
    zone = document.pop("time_zone", None)
    for name, entry in document.items():
        if not isinstance(entry, dict):
            raise Mistake(
                name, unknown("key", name, ["time_zone"]) + " Or put it under a [Stream]."
            )
    entries = {name: validated(StreamEntry, entry, name) for name, entry in document.items()}
    return (None if zone is None else _checked_zone(str(zone))), entries


def validated[Model: BaseModel](model: type[Model], entry: object, key: str) -> Model:
    try:
        return model.model_validate(entry)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
    place = ".".join([key, *map(str, fault["loc"][:1])])
    if fault["type"] == "extra_forbidden":
        keys = [field.alias or name for name, field in model.model_fields.items()]
        raise Mistake(place, unknown("key", str(fault["loc"][0]), keys))
    if fault["type"] == "model_type":
        raise Mistake(place, 'Write { from = "A.Path" }, { type = "text" } or false.')
    raise Mistake(place, fault["msg"].removeprefix("Value error, "))


def _checked_zone(zone: str) -> str:
    try:
        return zoneinfo.ZoneInfo(zone).key
    except KeyError, ValueError, OSError:
        likely = closest(zone, zoneinfo.available_timezones()) or "Europe/Moscow"
        raise Mistake("time_zone", f"Unknown zone {zone!r}. Did you mean {likely!r}?") from None
