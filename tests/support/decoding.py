"""The decoder on records that are given as values, with no server."""

from devstats.contracts.records import StoredRecord
from devstats.decoding.decoder import POSITION, Decoder
from tests.support.samples import encode, named

OBJECTS = named("PropertyObject")


def record(value, key=None, headers=(), offset=0):
    value = encode(value) if isinstance(value, dict) else value
    return StoredRecord(0, offset, value, key and key.encode(), list(headers))


def outcomes(records, stream=OBJECTS, decoder=None):
    """For each record its row as a dict, the reason why it is rejected, or None for a tombstone."""
    decoded = (decoder or Decoder(stream)).decode(records)
    rows = {row.pop(POSITION): row for row in decoded.rows.iter_rows(named=True)}
    reasons = {id(reject.record): reject.reason for reject in decoded.rejects}
    assert len(rows) + len(decoded.rejects) + decoded.tombstones == len(records)
    return [rows.get(at) or reasons.get(id(one)) for at, one in enumerate(records)]


def outcome(value, stream=OBJECTS, **parts):
    return outcomes([record(value, **parts)], stream)[0]
