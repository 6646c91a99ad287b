"""Where a price event's message id is, and the FactId that it gives.

Stored facts are keyed by the result, so these rules must never change.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from uuid import UUID

from devstats.contracts.wire import Document

HEADER_NAMES = ("messageid", "cap-msg-id", "ce_id", "x-message-id", "id")
BODY_NAMES = ("MessageId", "messageId", "message_id")
ENVELOPE_NAMES = (*BODY_NAMES, "id", "Id")
NAMESPACE = UUID("0b1f3c5e-6d0a-4f0e-9d55-7a6c2f9e8b41").bytes
ZERO_GUID = str(UUID(int=0))

_HEX_TO_ZERO = bytes.maketrans(b"123456789abcdef", b"0" * 15)
_GUID_SHAPE = ZERO_GUID.encode()
_guid_parts = re.compile(
    r"\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?"
).fullmatch


def find(
    headers: Mapping[str, bytes],
    header_names: Sequence[str],
    envelope: Document | None,
    body: Document,
) -> tuple[str, str] | None:
    """The FactId and the message id, from the first place that has one."""
    for name in header_names:
        if name in headers and (
            ids := _identify(headers[name].decode("utf-8", "backslashreplace"))
        ):
            return ids
    for document, names in ((envelope or {}, ENVELOPE_NAMES), (body, BODY_NAMES)):
        for name in names:
            if type(value := document.get(name)) in (str, int) and (ids := _identify(str(value))):
                return ids
    return None


def derive(object_id: str, version: int) -> tuple[str, str]:
    """The ids of an event that has none, from what an outbox resend keeps."""
    message_id = f"{object_id}:{version}"
    return name_based(message_id), message_id


def name_based(text: str) -> str:
    """`str(uuid5(NAMESPACE, text))`, which takes four times as long."""
    digits = hashlib.sha1(NAMESPACE + text.encode(), usedforsecurity=False).hexdigest()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-5{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


def _identify(text: str) -> tuple[str, str] | None:
    # The everyday spelling: comparing shapes is faster than a pattern.
    if text.encode().translate(_HEX_TO_ZERO) == _GUID_SHAPE and text != ZERO_GUID:
        return text, text
    text = text.strip('" ')
    if parts := _guid_parts(text.lower()):
        guid = "-".join(parts.groups())
        return None if guid == ZERO_GUID else (guid, guid)
    return (name_based(text), text) if text else None
