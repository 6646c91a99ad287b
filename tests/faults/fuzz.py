"""`python -m tests.faults.fuzz -max_total_time=600`: any input gives a row or a dead letter."""

import logging
import sys
import tempfile
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["devstats"]):
    from devstats.contracts.decoder import Decoder
    from devstats.contracts.records import Fetch, StoredRecord
    from devstats.contracts.streams import PRICES, named
    from devstats.loader.batch import batches

from tests.support.samples import encode, price, snapshot
from tests.test_wire_forms import BAD_PRICES, BAD_SNAPSHOTS, FORMS

SEPARATOR = b"\x1e"
HEADERS = ("MessageId", "ContractVersion", "id")


def decode(data):
    """The input is a value, then header values."""
    value, *header_values = data.split(SEPARATOR)
    headers = list(zip(HEADERS, header_values, strict=False))
    timestamp = int.from_bytes(data[-8:], signed=True)
    for stream in (named("PropertyObject"), named("Developer"), PRICES):
        record = StoredRecord(0, 0, value, None, headers, timestamp)
        [batch] = batches([Fetch([record])], Decoder(stream), 1000)
        assert len(batch.rows) + len(batch.rejects) == 1
        for row in batch.rows.values():
            assert len(msgspec.json.decode(row[2], type=list[msgspec.Raw])) == len(stream.columns)
        for reject in batch.rejects:
            assert reject.reason.encode()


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
