"""The one decode path: a record gives a row or a reason, and nothing else."""

import reprlib
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

import msgspec
from pydantic import ValidationError

from devstats.contracts import message_ids, wire
from devstats.contracts.fields import LATEST_TIME
from devstats.contracts.prices import KNOWN_SOURCES
from devstats.contracts.records import Record, Row, Unreadable, headers_of
from devstats.contracts.streams import PRICES, Stream
from devstats.contracts.validation import CASINGS, reason, validator
from devstats.contracts.wire import CLOSE_OBJECT, OPEN_OBJECT, Document
from devstats.logs import log

CONTRACT_VERSION_FIELDS = frozenset(case("ContractVersion") for case in CASINGS)
UNUSUAL_FIELDS = CONTRACT_VERSION_FIELDS | {case("DeveloperId") for case in CASINGS}
CONTRACT_VERSION_HEADERS = ("contractversion", "contract-version", "contract_version")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
LATEST_TIMESTAMP = (LATEST_TIME - EPOCH) // MILLISECOND
MAX_WARNINGS = 100

_encode_into = msgspec.json.Encoder().encode_into


def _verbatim(text: bytes) -> object:
    """ClickHouse stores a JSON object in a String column as it stands, which spares escaping it."""
    if text[0] == OPEN_OBJECT and text[-1] == CLOSE_OBJECT:
        return msgspec.Raw(text)
    return text.decode()


class Decoder:
    """Decodes one stream, and remembers what it has warned of."""

    def __init__(
        self,
        stream: Stream,
        message_id_header: str | None = None,
        keep_payload: Callable[[bytes], object] = _verbatim,
    ) -> None:
        self.nulled_values = 0
        self._stream = stream
        self.supersedes = stream is not PRICES
        fields = tuple(stream.contract.__annotations__)
        # Id and Version: a snapshot's other fields are lenient, so they decide no dead letter.
        self._identify = validator(stream, fields[:2])
        self._validate = validator(stream, fields[2:] if self.supersedes else fields)
        self._keep_payload = keep_payload
        own = stream.columns.keys() - {"Id", "Version", "Source", "Payload"}
        self._own_fields = {case(name) for name in own for case in CASINGS}
        preferred = [message_id_header.lower()] if message_id_header else []
        self._id_headers = (*preferred, *message_ids.HEADER_NAMES)
        self._warned: set[str] = set()
        self._line = bytearray()

    def decode(self, record: Record, value: bytes, newest: Mapping[str, int] = {}) -> Row | None:
        """None for a snapshot whose Id has a higher Version in `newest`."""
        text, body, envelope = wire.unwrap(value, self._own_fields)
        if not body.keys().isdisjoint(UNUSUAL_FIELDS):
            body = self._tidy(body)
        try:
            if not self.supersedes:
                return self._fact(record, self._validate(body, context=self), body, envelope)
            key, version = self._identify(body).values()
            if version < newest.get(key, 0):
                return None
            fields = self._validate(body, context=self)
        except ValidationError as invalid:
            raise Unreadable(reason(invalid)) from None
        if fields["UpsertedAt"] is None:
            milliseconds = min(max(record.timestamp()[1], 0), LATEST_TIMESTAMP)
            fields["UpsertedAt"] = EPOCH + MILLISECOND * milliseconds
        _encode_into((key, version, *fields.values(), self._keep_payload(text)), self._line)
        return key, version, bytes(self._line), record.partition(), record.offset()

    def nulled(self, field: str, value: object) -> None:
        """Called by a lenient field that gave up on a value."""
        self.nulled_values += 1
        if self._is_news(field):
            shown = reprlib.repr(value)
            log.warning(
                "%s: %s %s does not fit its column: left out", self._stream.name, field, shown
            )

    def _tidy(self, body: Document) -> Document:
        for name in CONTRACT_VERSION_FIELDS:
            self._check_version(body.get(name))
        # A null `DeveloperId` would hide `TenantId`, its other name.
        return {name: value for name, value in body.items() if value is not None}

    def _fact(
        self, record: Record, fields: Document, body: Document, envelope: Document | None
    ) -> Row:
        headers = {}
        for name, value in headers_of(record):
            if not value:
                continue
            if (name := name.lower()) not in CONTRACT_VERSION_HEADERS:
                headers[name] = value
            elif value != b"1":
                self._check_version(value.decode(errors="replace"))
        if fields["Source"] not in KNOWN_SOURCES:
            self._warn_of("Source", fields["Source"])
        object_id, version = fields["PropertyObjectId"], fields["Version"]
        ids = message_ids.find(headers, self._id_headers, envelope, body)
        ids = ids or message_ids.derive(object_id, version)
        _encode_into((*fields.values(), *ids), self._line)
        key = f"{object_id}{ids[0]}{version}"
        return key, version, bytes(self._line), record.partition(), record.offset()

    def _check_version(self, version: object) -> None:
        if version not in (1, "1", None):
            self._warn_of("ContractVersion", version)

    def _warn_of(self, field: str, value: object) -> None:
        if self._is_news(f"{field} {value!s:.200}"):
            shown = reprlib.repr(value)
            log.warning("%s: unknown %s %s: loaded as it is", self._stream.name, field, shown)

    def _is_news(self, subject: str) -> bool:
        if subject in self._warned or len(self._warned) >= MAX_WARNINGS:
            return False
        self._warned.add(subject)
        return True
