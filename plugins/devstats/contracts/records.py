"""What a reader hands over, and what decoding makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from devstats.contracts.offsets import Marks

Headers = Sequence[tuple[str, bytes | None]]


class Record(Protocol):
    """The shape of the Kafka driver's message, so that the hot path wraps nothing."""

    def partition(self) -> int: ...
    def offset(self) -> int: ...
    def key(self) -> bytes | None: ...
    def value(self) -> bytes | None: ...
    def headers(self) -> Headers | None: ...
    def timestamp(self) -> tuple[int, int]: ...


@dataclass(frozen=True)
class Fetch:
    records: Sequence[Record]
    marks: Marks = field(default_factory=dict)
    """How far reading has got, these records included, in the partitions that moved."""
    ends_partition: bool = False


# The table's key as text (it begins with a Guid), the Version, the columns as a JSON array, and
# the record behind them. A plain tuple, because millions are made.
Row = tuple[str, int, bytes, Record]


class Reject(NamedTuple):
    record: Record
    reason: str


class Unreadable(Exception):
    """The record can give no row. The text is its dead letter's reason."""


def headers_of(record: Record) -> Headers:
    try:
        return record.headers() or ()
    except (UnicodeDecodeError, SystemError):
        # The driver gives up on all headers when one name is not UTF-8.
        return ()
