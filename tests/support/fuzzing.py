"""What the fuzzer checks, and the inputs that it starts from."""

from devstats.contracts.records import StoredRecord
from devstats.decoding.decoder import Decoder
from tests.support.forms import BAD_PRICES, BAD_SNAPSHOTS, FORMS
from tests.support.samples import encode, named, price, snapshot

SEPARATOR = b"\x1e"
HEADERS = ("MessageId", "ContractVersion", "id")
DECODERS = [Decoder(named("PropertyObject")), Decoder(named("prices"))]


def seeds():
    records = [form(sample(1)) for form in FORMS.values() for sample in (snapshot, price)]
    records += [record for record, _ in BAD_PRICES + BAD_SNAPSHOTS]
    values = [record if isinstance(record, bytes) else encode(record) for record in records]
    return [SEPARATOR.join([value, b"17", b"1"]) for value in values]


def check(data):
    """The input is a value, then header values, of which the last is also the key."""
    value, *header_values = data.split(SEPARATOR)
    key = header_values[-1] if header_values else None
    headers = list(zip(HEADERS, header_values, strict=False))
    record = StoredRecord(0, 0, value, key, headers, int.from_bytes(data[-8:], signed=True))
    for decoder in DECODERS:
        decoded = decoder.decode([record])
        assert len(decoded.rows) + len(decoded.rejects) + decoded.tombstones == 1
        assert decoded.rows.schema == decoder.schema
        assert all(reject.reason.encode() for reject in decoded.rejects)
