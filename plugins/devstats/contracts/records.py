"""Records as a reader hands them over."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any, Literal, Protocol

from devstats.contracts.offsets import Marks

type Headers = Sequence[tuple[str, bytes | None]]

# What the driver's message costs in memory besides its content.
BYTES_A_RECORD = 230
SAMPLE_SIZE = 16
# The copies of a large record, made on its way to the server, stay with the allocator for a while.
SMALL_RECORD_BYTES, COPIES_OF_A_LARGE_RECORD = 1024, 3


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
class StoredRecord:
    """A record that does not come straight from Kafka: a dead letter, or a row's `Payload`."""

    in_partition: int
    at_offset: int
    value_bytes: bytes | None
    key_bytes: bytes | None = None
    header_list: Headers = ()
    milliseconds: int = -1

    def partition(self) -> int:
        return self.in_partition

    def offset(self) -> int:
        return self.at_offset

    def key(self) -> bytes | None:
        return self.key_bytes

    def value(self) -> bytes | None:
        return self.value_bytes

    def headers(self) -> Headers:
        return self.header_list

    def timestamp(self) -> tuple[int, int]:
        return 0, self.milliseconds

    def __len__(self) -> int:
        return len(self.value_bytes or b"")


@dataclass(frozen=True)
class Fetch:
    records: Sequence[Record] = ()
    marks: Marks = field(default_factory=dict)
    """How far reading has got, these records included, in the partitions that moved."""
    closes_window: bool = False


@dataclass(frozen=True)
class Reject:
    record: Record
    reason: str


def each(
    records: Sequence[Record], part: Literal["partition", "offset", "key", "value", "timestamp"]
) -> list[Any]:
    """One part of every record. The records are of one class, so no Python runs between them."""
    return list(map(getattr(type(records[0]), part), records)) if records else []


# When a header's name is not UTF-8, the driver sets an error, yet returns a half-made list that
# crashes the process if it is read. `methodcaller` always raises that error. A plain
# `record.headers()` returns the list instead, once Python has optimised the call.
_read_headers = methodcaller("headers")


def headers_of(record: Record) -> Headers:
    try:
        return _read_headers(record) or ()
    except UnicodeDecodeError, SystemError:
        # Replace the half-made list, or the driver would return it next time.
        record.set_headers([])  # type: ignore[attr-defined]
        return ()


def weight(records: Sequence[Record]) -> int:
    """Bytes in memory. Keys and headers are slow to read, so a sample's stand for all."""
    sample = records[:: max(1, len(records) // SAMPLE_SIZE)]
    sampled = sum(len(record.key() or b"") for record in sample) + sum(
        len(name) + len(value or b"") for record in sample for name, value in headers_of(record)
    )
    besides_the_value = BYTES_A_RECORD + sampled // max(len(sample), 1)
    size = sum(map(len, records)) + len(records) * besides_the_value
    return size + COPIES_OF_A_LARGE_RECORD * max(0, size - len(records) * SMALL_RECORD_BYTES)
