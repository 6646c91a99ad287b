"""Splits JSON objects into the JSON texts of their fields."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from operator import attrgetter

import msgspec
import polars as pl

from devstats.contracts.names import fold

MAX_DEPTH = 64
TOO_DEEP = f"is nested deeper than {MAX_DEPTH} levels"
NOT_AN_OBJECT = "is not a JSON object"
# A producer that invents field names without end must not grow the parser without end.
MAX_UNWANTED_NAMES = 256
# msgspec cannot match a name that JSON has to escape.
ESCAPED = re.compile(r'["\\\x00-\x1f]')
# JSON text never holds this byte.
SEPARATOR = b"\0"
NULL = msgspec.Raw(b"null")

_any_value = msgspec.json.Decoder(msgspec.Raw).decode
_any_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True)
class Parsed:
    fields: dict[str, pl.Series]
    """By its name as written, each wanted field's JSON text. Null where it is absent or null."""
    faults: dict[int, str]
    """By position, why a text is no object."""


class Parser:
    """Parses the objects at one place in a stream's records.

    msgspec fills a struct much faster than a dict, so the parser keeps a struct of the field names
    that it has met. That changes only its speed, since a field that an object lacks is null.

    Each object becomes a *line* at once: its wanted fields, joined by `SEPARATOR`. polars then
    splits the lines into columns. Keeping a Python object for each field would take twice as long.
    """

    def __init__(self, wanted: Container[str]) -> None:
        """`wanted` has the folded names that will be asked for."""
        self.children: defaultdict[str, Parser] = defaultdict(lambda: Parser(wanted))
        self._wanted = wanted
        self._expect([])

    def parse(self, texts: Sequence[bytes]) -> Parsed:
        lines: list[bytes] = []
        faults: dict[int, str] = {}
        remaining = iter(texts)
        while len(lines) < len(texts):
            try:
                lines.extend(map(SEPARATOR.join, map(self._pick, map(self._decode, remaining))))
            except msgspec.DecodeError, RecursionError, UnicodeDecodeError:
                try:
                    lines.append(self._line_of_unusual(texts[len(lines)]))
                except ValueError as fault:
                    faults[len(lines)] = str(fault)
                    lines.append(bytes(NULL))
        return Parsed(self._columns(lines), faults)

    def _line_of_unusual(self, text: bytes) -> bytes:
        """For an object with a name that is new. Raises `ValueError` if the text is no object."""
        fields = _fields_of(text)
        new = [name for name in fields if name not in self._known and not ESCAPED.search(name)]
        if len(self._known) + len(new) > MAX_UNWANTED_NAMES:
            new = [name for name in new if fold(name) in self._wanted]
        if new:
            self._expect([*self._known, *new])
        return SEPARATOR.join(fields.get(name, NULL) for name in self._picked)

    def _columns(self, lines: list[bytes]) -> dict[str, pl.Series]:
        """New names go to a line's end, so a line from before they were met is just shorter."""
        if not self._picked:
            return {}
        texts = pl.Series(lines, dtype=pl.Binary).cast(pl.String)
        parts = texts.str.split_exact(SEPARATOR.decode(), len(self._picked) - 1).struct.unnest()
        has_a_value = pl.all().is_in(["null", ""]).not_()
        return dict(
            zip(self._picked, parts.select(pl.when(has_a_value).then(pl.all())), strict=True)
        )

    def _expect(self, names: list[str]) -> None:
        self._known = {name: f"field{number}" for number, name in enumerate(names)}
        self._picked = [name for name in names if fold(name) in self._wanted]
        struct = msgspec.defstruct(
            "Fields",
            [(attribute, msgspec.Raw, NULL) for attribute in self._known.values()],
            rename={attribute: name for name, attribute in self._known.items()},
            namespace={"end": b""},
            forbid_unknown_fields=True,
            gc=False,
        )
        self._decode = msgspec.json.Decoder(struct).decode
        # attrgetter gives a tuple only for two names or more.
        self._pick = attrgetter(*(self._known[name] for name in self._picked), "end", "end")


def _fields_of(text: bytes) -> dict[str, msgspec.Raw]:
    try:
        _any_value(text)
        return _any_object(text)
    except msgspec.ValidationError:
        raise ValueError(NOT_AN_OBJECT) from None
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        raise ValueError(f"is not JSON: {cause}") from None
