"""`make fuzz`: any input gives a row or a dead letter."""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["devstats"]):
    from devstats.contracts.decoder import Decoder

    from devstats.contracts.records import StoredRecord
    from devstats.contracts.streams import PRICES

from tests.support.forms import BAD_PRICES, BAD_SNAPSHOTS, FORMS
from tests.support.samples import encode, named, price, snapshot

SEPARATOR = b"\x1e"
HEADERS = ("MessageId", "ContractVersion", "id")
DECODERS = [Decoder(named("PropertyObject")), Decoder(PRICES)]


def decode(data):
    """The input is a value, then header values, of which the last is also the key."""
    value, *header_values = data.split(SEPARATOR)
    headers = list(zip(HEADERS, header_values, strict=False))
    timestamp = int.from_bytes(data[-8:], signed=True)
    for decoder in DECODERS:
        decoded = decoder.decode(
            [
                StoredRecord(
                    0, 0, value, header_values[-1] if header_values else None, headers, timestamp
                )
            ]
        )
        assert len(decoded.rows) + len(decoded.rejects) + decoded.tombstones == 1
        assert decoded.rows.schema == decoder.schema
        assert all(reject.reason.encode() for reject in decoded.rejects)


def main():
    logging.disable()
    seeds = [form(sample(1)) for form in FORMS.values() for sample in (snapshot, price)]
    seeds += [record for record, _ in BAD_PRICES + BAD_SNAPSHOTS]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            value = seed if isinstance(seed, bytes) else encode(seed)
            Path(corpus, str(number)).write_bytes(value + SEPARATOR + b"17" + SEPARATOR + b"1")
        atheris.Setup([*sys.argv, "-max_len=2048", corpus], decode)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
