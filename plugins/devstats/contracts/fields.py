"""Field types: what a value may look like in a record, and the column that holds it.

A type has an everyday pattern and a validator. The pattern runs over a whole column of JSON text
and passes the spellings that need no thought. The validator judges each value that is left.
A JSON fraction reaches the validator as text, so money never passes through a float.
"""

import decimal
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AwareDatetime, PlainValidator, TypeAdapter, ValidationError

EARLIEST_TIME = datetime(1900, 1, 1, tzinfo=UTC)
LATEST_TIME = datetime(2299, 12, 31, 23, 59, 59, 999999, tzinfo=UTC)
ANY_GUID = "(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}"
"""Finds Guids in a longer text, such as a Kafka key."""
# A version digit above zero rules out the zero Guid.
EVERYDAY_GUID = (
    "[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[1-9a-fA-F][0-9a-fA-F]{3}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}"
)
EVERYDAY_TIME = (
    r"2[01][0-9]{2}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,9})?"
    r"(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])"
)


@dataclass(frozen=True, eq=False)
class FieldType:
    name: str
    family: Literal["guid", "text", "integer", "decimal", "bool", "time"]
    sql_type: str
    everyday: str
    """A regular expression for the value's JSON text, with or without its quotes."""
    read: Callable[[Any], object]
    digits: int = 0
    scale: int = 0

    def validate(self, value: object) -> object:
        """The column's value. Raises `ValueError` with what is wrong, which never quotes it."""
        try:
            return self._validator.validate_python(value)
        except ValidationError as invalid:
            raise ValueError(invalid.errors()[0]["msg"].removeprefix("Value error, ")) from None

    @cached_property
    def _validator(self) -> TypeAdapter[object]:
        return TypeAdapter(Annotated[object, PlainValidator(self.read)])


def _guid(value: object) -> str:
    try:
        guid = UUID(value.strip() if isinstance(value, str) else "")
    except ValueError:
        raise ValueError("is not a Guid") from None
    if not guid.int:
        raise ValueError("is the zero Guid")
    return str(guid)


def _text(value: object) -> str:
    # An enum may be sent as its number.
    if type(value) not in (str, int):
        raise ValueError("is not text")
    return str(value)


_as_bool = TypeAdapter(bool).validate_python
_as_time = TypeAdapter(AwareDatetime).validate_python


def _bool(value: object) -> bool:
    try:
        return _as_bool(value)
    except ValidationError:
        raise ValueError("is neither true nor false") from None


def _time(value: object) -> datetime:
    fault = ValueError("is not an ISO time with a zone, in the years 1900 to 2299")
    # A bare number is refused, because its unit would be a guess.
    if not isinstance(value, str) or not re.match(r"\d{4}-", value):
        raise fault
    try:
        time = _as_time(re.sub(r"(?<=\d[+-]\d\d)$", ":00", value))
    except ValidationError:
        raise fault from None
    if not EARLIEST_TIME <= time <= LATEST_TIME:
        raise fault
    return time.astimezone(UTC)


def _exact(value: Any, digits: int, scale: int, signed: bool) -> decimal.Decimal:
    try:
        number = decimal.Decimal(value if type(value) in (str, int) else "NaN")
    except decimal.InvalidOperation:
        raise ValueError("is not a number") from None
    if not number.is_finite():
        raise ValueError("is not a number")
    if number < 0 and not signed:
        raise ValueError("is negative")
    context = decimal.Context(prec=digits, traps=[decimal.Inexact, decimal.InvalidOperation])
    try:
        return number.quantize(decimal.Decimal(1).scaleb(-scale), context=context)
    except decimal.Inexact:
        fault = f"has more than {scale} decimals" if scale else "is not a whole number"
        raise ValueError(fault) from None
    except decimal.InvalidOperation:
        raise ValueError(f"is beyond numeric({digits},{scale})") from None


def _decimal(name: str, digits: int, scale: int, *, signed: bool) -> FieldType:
    everyday = rf"[0-9]{{1,{digits - scale}}}(\.[0-9]{{1,{scale}}}0{{0,8}})?"
    read = partial(_exact, digits=digits, scale=scale, signed=signed)
    return FieldType(name, "decimal", f"Decimal({digits}, {scale})", everyday, read, digits, scale)


def _integer(name: str, bits: int, *, signed: bool) -> FieldType:
    limit = 2 ** (bits - 1)

    def read(value: object) -> int:
        if not -limit <= (number := int(_exact(value, 19, 0, signed))) < limit:
            raise ValueError(f"is beyond Int{bits}")
        return number

    return FieldType(name, "integer", f"Int{bits}", f"[0-9]{{1,{len(str(limit)) - 1}}}", read)


GUID = FieldType("guid", "guid", "UUID", EVERYDAY_GUID, _guid)
TEXT = FieldType("text", "text", "String", r'"[^\\]*"|0|[1-9][0-9]{0,17}', _text)
INT = _integer("int", 64, signed=True)
DECIMAL = _decimal("decimal", 18, 4, signed=True)
MONEY = _decimal("money", 14, 2, signed=True)
BOOL = FieldType("bool", "bool", "Bool", "true|false", _bool)
TIME = FieldType("time", "time", "DateTime64(6, 'UTC')", EVERYDAY_TIME, _time)

USER_TYPES = {kind.name: kind for kind in (GUID, TEXT, INT, DECIMAL, MONEY, BOOL, TIME)}
# The narrower types are for the built-in columns, whose contract asks for them.
TYPES = USER_TYPES | {
    kind.name: kind
    for kind in (
        _integer("short", 16, signed=True),
        _integer("version", 64, signed=False),
        _decimal("price", 14, 2, signed=False),
    )
}
