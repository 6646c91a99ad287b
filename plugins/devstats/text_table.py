"""A table of plain text, which either front can draw."""

import re
from typing import NamedTuple

NUMBER = re.compile(r"[-+]?[\d,.]+( s|%)?|-|unknown")


class TextTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]

    def is_numeric(self, column: int) -> bool:
        return all(NUMBER.fullmatch(row[column]) for row in self.rows)
