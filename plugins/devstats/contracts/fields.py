"""Field types: what a value may look like on the wire, and the column that holds it.

Each type is a union. Its first members take the everyday spellings without leaving
pydantic's core; the last is a function that takes the rest or says what is wrong.
JSON fractions arrive as their own text, so money never meets a float.
"""

import decimal
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar
from uuid import UUID

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema
from pydantic_core import core_schema as schema

T = TypeVar("T")

EARLIEST_TIME = datetime(1900, 1, 1, tzinfo=UTC)
LATEST_TIME = datetime(2299, 12, 31, 23, 59, 59, 999999, tzinfo=UTC)
# A version digit above zero rules out the zero Guid.
EVERYDAY_GUID = r"^[0-9a-f]{8}-[0-9a-f]{4}-[1-9a-f][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$"


@dataclass(frozen=True, eq=False)
class Column:
    sql_type: str
    accepts: CoreSchema

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> CoreSchema:
        return self.accepts


@dataclass(frozen=True)
class Nullable:
    """Absent or null is NULL. If `lenient`, so is a bad value, which the context hears of."""

    lenient: bool

    def __get_pydantic_core_schema__(self, source: Any, build: GetCoreSchemaHandler) -> CoreSchema:
        accepts = build(source)
        if self.lenient:
            accepts = _first_of(accepts, schema.with_info_plain_validator_function(_give_up))
        return schema.nullable_schema(accepts)


def _give_up(value: object, info: schema.ValidationInfo) -> None:
    assert info.context is not None
    info.context.nulled(info.field_name, value)


def _first_of(*choices: CoreSchema) -> CoreSchema:
    members = [member for choice in choices for member in choice.get("choices", [choice])]
    return schema.union_schema(members, mode="left_to_right")


def _otherwise(read: Callable[[Any], object]) -> CoreSchema:
    return schema.no_info_plain_validator_function(read)


def _guid(value: object) -> str:
    try:
        guid = UUID(value.strip() if isinstance(value, str) else "")
    except ValueError:
        raise ValueError("is not a Guid") from None
    if not guid.int:
        raise ValueError("is the zero Guid")
    return str(guid)


def _text(value: object) -> str:
    if type(value) is not int:
        raise ValueError("is not text")
    return str(value)


def _exact(digits: int, scale: int, signed: bool) -> Callable[[object], decimal.Decimal]:
    step = decimal.Decimal(1).scaleb(-scale)
    context = decimal.Context(prec=digits, traps=[decimal.Inexact, decimal.InvalidOperation])

    def read(value: object) -> decimal.Decimal:
        try:
            number = decimal.Decimal(value if type(value) in (str, int) else "NaN")  # type: ignore[arg-type]
        except decimal.InvalidOperation:
            raise ValueError("is not a number") from None
        if not number.is_finite():
            raise ValueError("is not a number")
        if number < 0 and not signed:
            raise ValueError("is negative")
        try:
            return number.quantize(step, context=context)
        except decimal.Inexact:
            fault = f"has more than {scale} decimals" if scale else "is not a whole number"
            raise ValueError(fault) from None
        except decimal.InvalidOperation:
            raise ValueError(f"is beyond numeric({digits},{scale})") from None

    return read


def _decimal(digits: int, scale: int, *, signed: bool) -> Column:
    whole = digits - scale
    everyday = rf"^(0|[1-9][0-9]{{0,{whole - 1}}})(\.[0-9]{{1,{scale}}}0{{0,8}})?$"
    return Column(
        f"Decimal({digits}, {scale})",
        _first_of(
            schema.str_schema(pattern=everyday, strict=True),
            schema.int_schema(ge=0, lt=10**whole, strict=True),
            _otherwise(_exact(digits, scale, signed)),
        ),
    )


def _integer(bits: int, *, signed: bool) -> Column:
    lowest, highest = -(2 ** (bits - 1)) if signed else 0, 2 ** (bits - 1) - 1
    exact = _exact(19, 0, signed)

    def read(value: object) -> int:
        if not lowest <= (number := int(exact(value))) <= highest:
            raise ValueError(f"is beyond Int{bits}")
        return number

    quoted = schema.str_schema(pattern=r"^[0-9]{1,19}$", strict=True)
    return Column(
        f"Int{bits}",
        _first_of(
            schema.int_schema(ge=lowest, le=highest, strict=True),
            schema.chain_schema([quoted, schema.int_schema(le=highest)]),
            _otherwise(read),
        ),
    )


_GUID = _first_of(
    schema.str_schema(pattern=EVERYDAY_GUID, strict=True),
    schema.str_schema(pattern=EVERYDAY_GUID.upper(), to_lower=True, strict=True),
    _otherwise(_guid),
)
_TEXT = _first_of(schema.str_schema(strict=True), _otherwise(_text))
_TIME = schema.custom_error_schema(
    # The pattern keeps out bare numbers, whose unit would be a guess.
    schema.chain_schema(
        [
            schema.str_schema(pattern=r"^[0-9]{4}-", strict=True),
            schema.datetime_schema(tz_constraint="aware", ge=EARLIEST_TIME, le=LATEST_TIME),
        ]
    ),
    "time",
    custom_error_message="is not an ISO time with a zone, in the years 1900 to 2299",
)

Guid = Annotated[str, Column("UUID", _GUID)]
Text = Annotated[str, Column("String", _TEXT)]
Time = Annotated[datetime, Column("DateTime64(6, 'UTC')", _TIME)]
Short = Annotated[int, _integer(16, signed=True)]
Long = Annotated[int, _integer(64, signed=False)]
Number = str | int | decimal.Decimal
Money = Annotated[Number, _decimal(14, 2, signed=True)]
Price = Annotated[Number, _decimal(14, 2, signed=False)]
Area = Annotated[Number, _decimal(18, 4, signed=True)]

Lenient = Annotated[T, Nullable(lenient=True), Field(default=None)]
Omissible = Annotated[T, Nullable(lenient=False), Field(default=None)]
