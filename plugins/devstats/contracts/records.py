"""What a reader hands over, and what decoding makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import msgspec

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
    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Fetch:
    records: Sequence[Record]
    marks: Marks = field(default_factory=dict)
    """How far reading has got, these records included, in the partitions that moved."""
    closes_window: bool = False


# The table's key as text (it begins with a Guid), the Version, the columns as a JSON array, and
# the record's partition and offset. A plain tuple of plain values, because millions are made:
# keeping the record too would cost a third of the speed.
Row = tuple[str, int, bytes, int, int]


class StoredRecord(msgspec.Struct):
    """A record that does not come straight from Kafka."""

    in_partition: int
    at_offset: int
    value_bytes: bytes
    key_bytes: bytes | None = None
    header_list: list[tuple[str, bytes | None]] = []
    milliseconds: int = -1

    def partition(self) -> int:
        return self.in_partition

    def offset(self) -> int:
        return self.at_offset

    def key(self) -> bytes | None:
        return self.key_bytes

    def value(self) -> bytes:
        return self.value_bytes

    def headers(self) -> Headers:
        return self.header_list

    def timestamp(self) -> tuple[int, int]:
        return 0, self.milliseconds

    def __len__(self) -> int:
        return len(self.value_bytes)


class Reject(NamedTuple):
    record: Record
    reason: str


class Unreadable(Exception):
    """The record can give no row. The text is its dead letter's reason."""


def headers_of(record: Record) -> Headers:
    try:
        return record.headers() or ()
    except (UnicodeDecodeError, SystemError):
        # The driver gives up on all headers when one name is not UTF-8. It keeps a half-made
        # list of them, which would crash the process at the next reading.
        record.set_headers([])  # type: ignore[attr-defined]
        return ()
