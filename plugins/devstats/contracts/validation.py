"""A contract as a validator that takes every casing, and its errors as a reason."""

from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from pydantic import (
    AliasChoices,
    AliasGenerator,
    AliasPath,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    with_config,
)
from pydantic.alias_generators import to_snake
from typing_extensions import TypedDict

from devstats.contracts.streams import Stream

CASINGS: tuple[Callable[[str], str], ...] = (str, lambda name: name[0].lower() + name[1:], to_snake)


@cache
def validator(stream: Stream, fields: tuple[str, ...]) -> Callable[..., Any]:
    """Validates those of the contract's fields, and gives them in that order."""

    def spellings(field: str) -> AliasChoices:
        paths = dict.fromkeys(
            tuple(map(case, name.split(".")))
            for name in stream.wire_names.get(field, [field])
            for case in CASINGS
        )
        return AliasChoices(*(AliasPath(*path) for path in paths))

    config = ConfigDict(alias_generator=AliasGenerator(validation_alias=spellings))
    hints = get_type_hints(stream.contract, include_extras=True)
    part = TypedDict("part", {name: hints[name] for name in fields})  # type: ignore[misc]
    return TypeAdapter(with_config(config)(part)).validator.validate_python


def reason(invalid: ValidationError) -> str:
    """Names each bad field. Values are left out, so that like faults share one reason."""
    faults = {}
    for error in invalid.errors(include_url=False):
        # A union adds its member's label to the path, and its last member says it best.
        path = error["loc"] if error["type"] == "missing" else error["loc"][:-1] or error["loc"]
        field = ".".join(_pascal(str(part)) for part in path)
        missing = error["type"] == "missing" or error["input"] is None
        faults[field] = "is missing" if missing else error["msg"].removeprefix("Value error, ")
    return "; ".join(f"{field}: {fault}" for field, fault in faults.items())


def _pascal(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))
