"""From records' bytes to JSON objects: prefixes, limits and tombstones."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import polars as pl

from devstats.contracts.names import fold
from devstats.contracts.records import Record, each
from devstats.contracts.utf8 import as_text
from devstats.decoding import objects
from devstats.decoding.bodies import ENVELOPE_FIELDS
from devstats.decoding.parser import NOT_AN_OBJECT, Parser

MAX_BYTES = 8 * 2**20
BOM = b"\xef\xbb\xbf"
REGISTRY_PREFIX_BYTES = 5

_fields = msgspec.json.Decoder(dict[str, msgspec.Raw] | None).decode


@dataclass(frozen=True)
class Texts:
    payloads: pl.Series
    """Each record's JSON text, without its prefixes."""
    objects: objects.Objects
    faults: dict[int, str]
    """By position, why a record holds no object."""


def read(records: Sequence[Record], parser: Parser) -> Texts:
    values = each(records, "value")
    raw = pl.Series(values, dtype=pl.Binary)
    faults = dict.fromkeys((raw.bin.size() > MAX_BYTES).arg_true(), "is larger than 8 MiB")
    if unusual := (~raw.bin.starts_with(b"{")).fill_null(True).arg_true().to_list():
        for position in unusual:
            values[position] = _without_prefixes(values[position] or b"")
        raw = pl.Series(values, dtype=pl.Binary)
    payloads = as_text(raw)
    for position in payloads.is_null().arg_true():
        faults.setdefault(position, "is not JSON: the text is not UTF-8")
    for position in faults:
        values[position] = b"null"
    if faults:
        payloads = payloads.scatter(sorted(faults), None)
    parsed = objects.parse(payloads, values, parser)
    faults = (
        dict.fromkeys(parsed.texts.is_null().arg_true(), NOT_AN_OBJECT) | parsed.faults | faults
    )
    return Texts(payloads, parsed, {at: f"record: {fault}" for at, fault in faults.items()})


def is_tombstone(record: Record) -> bool:
    """No value, or a null in the form in which a converter writes one."""
    value = _without_prefixes(record.value() or b"")
    try:
        fields = _fields(value) if value else None
    except msgspec.DecodeError, RecursionError, UnicodeDecodeError:
        return False
    if fields is None:
        return True
    content = {fold(name): text for name, text in fields.items() if fold(name) != "schema"}
    is_empty = all(bytes(text) == b"null" for text in content.values())
    return is_empty and len(content) == 1 and not content.keys().isdisjoint(ENVELOPE_FIELDS)


def _without_prefixes(value: bytes) -> bytes:
    return (value[REGISTRY_PREFIX_BYTES:] if value[:1] == b"\0" else value).removeprefix(BOM)
