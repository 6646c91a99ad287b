"""From a record's bytes to the object that it carries."""

from collections.abc import Set
from typing import Any

import msgspec

from devstats.contracts.records import Unreadable

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 64

BOM = b"\xef\xbb\xbf"
REGISTRY_PREFIX_BYTES = 5
BODY_NAMES = ("message", "data", "payload", "Message", "Data", "Payload")
OPEN_OBJECT, CLOSE_OBJECT = b"{}"
TOO_DEEP = f"record: is nested deeper than {MAX_DEPTH} levels"

Document = dict[str, Any]

_decode = msgspec.json.Decoder(float_hook=str).decode


def unwrap(value: bytes, own_fields: Set[str]) -> tuple[bytes, Document, Document | None]:
    """The JSON text without its prefixes, the body, and the envelope if there is one.

    `own_fields` are names that a body may have and an envelope would not.
    """
    if len(value) > MAX_BYTES:
        raise Unreadable("record: is larger than 8 MiB")
    if not value or value[0] != OPEN_OBJECT:
        value = value[REGISTRY_PREFIX_BYTES:] if value[:1] == b"\0" else value
        value = value.removeprefix(BOM)
    body, envelope = _parse(value), None
    while not body.keys().isdisjoint(BODY_NAMES):
        if (inner := _inner(body, own_fields)) is None:
            break
        body, envelope = inner, body
    return value, body, envelope


def _inner(outer: Document, own_fields: Set[str]) -> Document | None:
    """A body may have a `data` field of its own, and an envelope a `version`."""
    may_be_body = _has_version(outer) and "specversion" not in outer
    if may_be_body and not own_fields.isdisjoint(outer):
        return None
    for name in BODY_NAMES:
        inner = outer.get(name)
        if type(inner) is str and inner.lstrip().startswith("{"):
            try:
                inner = _parse(inner.encode())
            except Unreadable:
                if not may_be_body:
                    raise
        if type(inner) is dict and (_has_version(inner) or not may_be_body):
            return inner
    return None


def _has_version(document: Document) -> bool:
    return "Version" in document or "version" in document


def _parse(text: bytes) -> Document:
    try:
        document = _decode(text)
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Unreadable("record: is not JSON") from None
    if type(document) is not dict:
        # Kafka Connect's JSON converter writes an outbox payload as one JSON string.
        if type(document) is str and document.lstrip().startswith("{"):
            return _parse(document.encode())
        raise Unreadable("record: is not a JSON object")
    # Removing a rare byte is three times as fast as counting it.
    brackets = len(text) - len(text.replace(b"{", b"").replace(b"[", b""))
    if brackets > MAX_DEPTH and _is_too_deep(document):
        raise Unreadable(TOO_DEEP)
    return document


def _is_too_deep(document: Document) -> bool:
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
