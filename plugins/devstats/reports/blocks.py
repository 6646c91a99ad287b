"""A report is a list of blocks: sentences, tables and charts. All their text is plain text."""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Self

UNKNOWN = "unknown"
NUMBER = re.compile(r"[-+]?[\d,.]+( s|%| [A-Z]{3})?|-|unknown")


class Link(str):
    """Text that the page links to another of its addresses. Elsewhere it is just text."""

    target: str

    def __new__(cls, text: str, target: str) -> Self:
        link = super().__new__(cls, text)
        link.target = target
        return link


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]

    def is_numeric(self, column: int) -> bool:
        return all(NUMBER.fullmatch(row[column]) for row in self.rows)


@dataclass(frozen=True)
class ChartPoint:
    time: datetime
    value: float
    label: str


@dataclass(frozen=True)
class Chart:
    """A value that holds until it changes."""

    title: str
    points: list[ChartPoint]
    value_format: str

    @property
    def levels(self) -> list[float]:
        """The values to mark on its axis."""
        low, high = min(p.value for p in self.points), max(p.value for p in self.points)
        return sorted({low, (low + high) / 2, high})

    @property
    def time_labels(self) -> list[str]:
        """For its two ends. They show the hour too if they are on one day."""
        first, last = self.points[0].time, self.points[-1].time
        if first.date() == last.date() and first != last:
            return [f"{first:%Y-%m-%d %H:%M}", f"{last:%H:%M:%S}"]
        return list(dict.fromkeys([f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}"]))


type Block = str | Table | Chart


def number(value: float | None, unit: str = "") -> str:
    return UNKNOWN if value is None else f"{value:,.0f}{unit}"


def money(value: Decimal | None, currency: str | None = None) -> str:
    return "-" if value is None else f"{value:,} {currency or ''}".strip()


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:+.2f}%"


def time(value: datetime | None) -> str:
    return f"{value:%Y-%m-%d %H:%M:%S}" if value else "-"
