"""Where a price event's message id is, and the FactId that it gives.

Stored facts are keyed by the result, so these rules must never change. That is why the names here,
unlike all others, are matched exactly.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

import msgspec
import polars as pl

from devstats.contracts.utf8 import as_text
from devstats.decoding.bodies import Bodies

HEADER_NAMES = ("messageid", "cap-msg-id", "ce_id", "x-message-id", "id")
BODY_NAMES = ("MessageId", "messageId", "message_id")
ENVELOPE_NAMES = (*BODY_NAMES, "id", "Id")
NAMESPACE = UUID("0b1f3c5e-6d0a-4f0e-9d55-7a6c2f9e8b41").bytes
ZERO_GUID = str(UUID(int=0))
EVERYDAY = '^"?[0-9a-f]{8}-[0-9a-f]{4}-[1-9a-f][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}"?$'

_decode = msgspec.json.Decoder(float_hook=str).decode
_guid_parts = re.compile(
    r"\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?"
).fullmatch


@dataclass(frozen=True)
class Source:
    """One place where a message id may be."""

    place: str
    found: pl.Series
    """Bytes from a header, or JSON text from a field."""


def sources(
    bodies: Bodies, headers: Mapping[str, pl.Series], header_names: Sequence[str]
) -> Iterator[Source]:
    """The places, in the order in which they count."""
    for name in header_names:
        if name in headers:
            yield Source(f"header {name}", headers[name].gather(bodies.positions))
    if bodies.envelopes:
        for name in ENVELOPE_NAMES:
            yield Source(f"the envelope's {name}", bodies.envelopes.exactly(name))
    for name in BODY_NAMES:
        yield Source(f"the body's {name}", bodies.objects.exactly(name))


def identify(rows: pl.DataFrame, places: Iterator[Source]) -> pl.DataFrame:
    """The rows with `FactId`, `SourceEventId` and `IdPlace`, which says where the id was."""
    ids = pl.DataFrame(schema=dict.fromkeys(("FactId", "SourceEventId", "IdPlace"), pl.String))
    ids = ids.clear(len(rows))
    for source in places:
        if not ids["FactId"].has_nulls():
            break
        if source.found.null_count() < len(rows):
            ids = _filled(ids, _read(source.found), source.place)
    if ids["FactId"].has_nulls():
        # An outbox resend keeps these two.
        derived = rows.select(pl.format("{}:{}", "PropertyObjectId", "Version")).to_series()
        texts = derived.set(ids["FactId"].is_not_null(), None)
        ids = _filled(
            ids, (pl.Series([t and name_based(t) for t in texts], dtype=pl.String), texts), "none"
        )
    return rows.hstack(ids)


def name_based(text: str) -> str:
    """`str(uuid5(NAMESPACE, text))`, which takes four times as long."""
    digits = hashlib.sha1(NAMESPACE + text.encode(), usedforsecurity=False).hexdigest()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-5{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


def _filled(ids: pl.DataFrame, found: tuple[pl.Series, pl.Series], place: str) -> pl.DataFrame:
    fact_ids, message_ids = found
    return ids.select(
        pl.col("FactId").fill_null(fact_ids),
        pl.col("SourceEventId").fill_null(message_ids),
        pl.col("IdPlace").fill_null(pl.when(fact_ids.is_not_null()).then(pl.lit(place))),
    )


def _read(found: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The FactId and the message id of each value; null for one that is no id."""
    text = as_text(found)
    guids = text.set(~text.str.contains(EVERYDAY).fill_null(False), None).str.strip_chars('"')
    others = (found.is_not_null() & guids.is_null()).arg_true()
    judged = {
        at: ids for at, one in zip(others, found.gather(others), strict=True) if (ids := _one(one))
    }
    if not judged:
        return guids, guids
    fact_ids, message_ids = zip(*judged.values(), strict=True)
    return guids.clone().scatter(list(judged), fact_ids), guids.scatter(list(judged), message_ids)


def _one(found: bytes | str) -> tuple[str, str] | None:
    try:
        value = (
            found.decode("utf-8", "backslashreplace")
            if isinstance(found, bytes)
            else _decode(found)
        )
    except msgspec.DecodeError:
        return None
    text = str(value).strip('" ') if type(value) in (str, int) else ""
    if parts := _guid_parts(text.lower()):
        guid = "-".join(parts.groups())
        return None if guid == ZERO_GUID else (guid, guid)
    return (name_based(text), text) if text else None
