"""Results go to stdout, everything else to stderr. Text from records is never markup."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence

import msgspec

from devstats.text_table import TextTable

CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: object = "") -> None:
    print(printable(str(text)))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(result: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(result)).decode())


def say_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(columns):
        numeric = TextTable("", list(columns), cells).is_numeric(index)
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


class LogLines(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        note(" ".join(self.format(record).splitlines()))
