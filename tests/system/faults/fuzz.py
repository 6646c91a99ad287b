"""`make fuzz`: any input gives a row or a dead letter."""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["devstats"]):
    from tests.support import fuzzing


def main():
    logging.disable()
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(fuzzing.seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, "-max_len=2048", corpus], fuzzing.check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
