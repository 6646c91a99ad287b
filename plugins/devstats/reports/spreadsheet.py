"""A look-up as CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime

from devstats.clickhouse.price_queries import Point
from devstats.prices import Found
from devstats.prices.model import Flat, Matches, ObjectPrices, PlacePrices
from devstats.prices.search import Match

type Row = Match | Flat | Point
FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(found: Found) -> bytes:
    """With a byte order mark, without which Excel does not take the file for UTF-8."""
    match found:
        case Matches():
            return _csv(Match, found.matches)
        case PlacePrices():
            return _csv(Flat, found.flats)
        case ObjectPrices():
            return _csv(Point, found.history)


def _csv(row_type: type[Row], rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(column.name for column in fields(row_type))
    writer.writerows([_cell(value) for value in vars(row).values()] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    value = " / ".join(value) if isinstance(value, list) else value
    # A spreadsheet shows what follows an apostrophe as text.
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value
