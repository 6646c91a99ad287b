"""From a column of JSON text to a column of its type's values."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import polars as pl

from devstats.contracts.fields import FieldType

_decode = msgspec.json.Decoder(float_hook=str).decode


@dataclass(frozen=True)
class Values:
    values: pl.Series
    """Null where the text is null, or does not fit."""
    faults: dict[int, str]
    """By position, why a text does not fit."""


def dtype(field_type: FieldType) -> pl.DataType:
    match field_type.family:
        case "guid" | "text":
            return pl.String()
        case "integer":
            return pl.Int64()
        case "decimal":
            return pl.Decimal(field_type.digits, field_type.scale)
        case "bool":
            return pl.Boolean()
        case "time":
            return pl.Datetime("us", "UTC")


def read(columns: Sequence[tuple[FieldType, pl.Series]]) -> list[Values]:
    """Takes several columns at once, since each call into polars costs as much as 1,000 values."""
    texts = pl.DataFrame({str(number): text for number, (_, text) in enumerate(columns)})
    everyday = texts.select(
        _everyday(field_type, pl.col(str(number))).alias(str(number))
        for number, (field_type, _) in enumerate(columns)
    )
    return [
        _with_the_rest(field_type, text, passed)
        for (field_type, text), passed in zip(columns, everyday, strict=True)
    ]


def _everyday(field_type: FieldType, text: pl.Expr) -> pl.Expr:
    """The values that the type's pattern passes, and null for the others."""
    passes = text.str.contains(f'^"?(?:{field_type.everyday})"?$')
    plain = pl.when(passes).then(text).str.strip_chars('"')
    match field_type.family:
        case "guid":
            return plain.str.to_lowercase()
        case "bool":
            return plain == "true"
        case "time":
            return plain.str.to_datetime(
                "%+", time_unit="us", time_zone="UTC", strict=False, cache=False
            )
        case _:
            return plain.cast(dtype(field_type))


def _with_the_rest(field_type: FieldType, text: pl.Series, passed: pl.Series) -> Values:
    if passed.null_count() == text.null_count():
        return Values(passed, {})
    left = text.set(passed.is_not_null(), None)
    values: dict[str, object] = {}
    faults: dict[str, str] = {}
    for written in left.drop_nulls().unique():
        try:
            values[written] = field_type.validate(_decode(written))
        except msgspec.DecodeError:
            faults[written] = f"is no valid {field_type.name}"
        except ValueError as fault:
            faults[written] = str(fault)
    if values:
        judged = pl.Series(list(values.values()), dtype=passed.dtype)
        passed = passed.fill_null(left.replace_strict(list(values), judged, default=None))
    bad = left.is_in(list(faults)).arg_true().to_list() if faults else []
    return Values(passed, {position: faults[left[position]] for position in bad})
