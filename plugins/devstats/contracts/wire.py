"""From a record's bytes to the object that it carries."""

from typing import Any

import msgspec

from devstats.contracts.records import Unreadable

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 64

BOM = b"\xef\xbb\xbf"
REGISTRY_PREFIX_BYTES = 5
BODY_NAMES = ("message", "data", "payload", "Message", "Data", "Payload")
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY = b"{}["
TOO_DEEP = f"record: is nested deeper than {MAX_DEPTH} levels"

Document = dict[str, Any]

_decode = msgspec.json.Decoder(float_hook=str).decode


def unwrap(value: bytes) -> tuple[bytes, Document, Document | None]:
    """The JSON text without its prefixes, the body, and the envelope if there is one."""
    if len(value) > MAX_BYTES:
        raise Unreadable("record: is larger than 8 MiB")
    if not value or value[0] != OPEN_OBJECT:
        value = value[REGISTRY_PREFIX_BYTES:] if value[:1] == b"\0" else value
        value = value.removeprefix(BOM)
    body, envelope = _parse(value), None
    # A body may have a `data` field of its own; its Version tells it from an envelope.
    while not ("Version" in body or "version" in body) or "specversion" in body:
        if (inner := _inner(body)) is None:
            break
        body, envelope = inner, body
    return value, body, envelope


def _inner(envelope: Document) -> Document | None:
    for name in BODY_NAMES:
        inner = envelope.get(name)
        if type(inner) is dict:
            return inner
        if type(inner) is str and inner.lstrip().startswith("{"):
            return _parse(inner.encode())
    return None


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
    brackets = text.count(OPEN_OBJECT) + (OPEN_ARRAY in text and text.count(OPEN_ARRAY))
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
