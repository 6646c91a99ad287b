"""Splits JSON objects into the JSON texts of their fields."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from devstats.contracts.names import fold

MAX_DEPTH = 64
TOO_DEEP = f"is nested deeper than {MAX_DEPTH} levels"
NOT_AN_OBJECT = "is not a JSON object"
# A producer that invents field names without end must not grow the parser without end.
MAX_UNWANTED_NAMES = 256
# msgspec cannot match a name that JSON has to escape.
ESCAPED = re.compile(r'["\\\x00-\x1f]')

_any_value = msgspec.json.Decoder(msgspec.Raw).decode
_any_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True)
class Layout:
    """A struct that has an attribute for each of some field names."""

    struct: type[msgspec.Struct]
    attributes: dict[str, str]

    @classmethod
    def of(cls, names: Sequence[str]) -> "Layout":
        attributes = {name: f"field{number}" for number, name in enumerate(names)}
        struct = msgspec.defstruct(
            "Fields",
            [(attribute, msgspec.Raw, msgspec.Raw(b"null")) for attribute in attributes.values()],
            rename={attribute: name for name, attribute in attributes.items()},
            forbid_unknown_fields=True,
            gc=False,
        )
        return cls(struct, attributes)


class Parser:
    """Parses the objects at one place in a stream's records.

    msgspec fills a struct much faster than a dict, so the parser adds each field name that it meets
    to its layout. That changes only its speed, since a field that an object lacks is null.
    """

    def __init__(self, wanted: Container[str]) -> None:
        """`wanted` has the folded names that will be asked for."""
        self.children: defaultdict[str, Parser] = defaultdict(lambda: Parser(wanted))
        self._wanted = wanted
        self._use(Layout.of([]))

    def parse(self, texts: Sequence[bytes]) -> tuple[list[Any], dict[int, str]]:
        """A struct, a string or None for each text, and by position what is wrong with a text."""
        parsed: list[Any] = []
        faults: dict[int, str] = {}
        remaining, outdated = iter(texts), 0
        while len(parsed) < len(texts):
            layout = self.layout
            try:
                parsed.extend(map(self._decode, remaining))
            except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
                found = self._parse_unusual(texts[len(parsed)])
                if isinstance(found, str):
                    faults[len(parsed)] = found
                if self.layout is not layout:
                    outdated = len(parsed)
                parsed.append(None if isinstance(found, str) else found)
        parsed[:outdated] = map(self._in_todays_layout, parsed[:outdated])
        return parsed, faults

    def _parse_unusual(self, text: bytes) -> msgspec.Struct | str:
        """The struct of an object with a name that the layout lacks, or else the text's fault."""
        try:
            _any_value(text)
            fields = _any_object(text)
        except msgspec.ValidationError:
            return NOT_AN_OBJECT
        except RecursionError:
            return TOO_DEEP
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return f"is not JSON: {str(error).removeprefix('JSON is malformed: ')}"
        known = self.layout.attributes
        new = [name for name in fields if name not in known and not ESCAPED.search(name)]
        if len(known) + len(new) > MAX_UNWANTED_NAMES:
            new = [name for name in new if fold(name) in self._wanted]
        if new:
            self._use(Layout.of([*known, *new]))
        known = self.layout.attributes
        return self.layout.struct(**{known[name]: fields[name] for name in fields if name in known})

    def _in_todays_layout(self, found: object) -> object:
        if isinstance(found, msgspec.Struct):
            return self.layout.struct(*msgspec.structs.astuple(found))
        return found

    def _use(self, layout: Layout) -> None:
        self.layout = layout
        self._decode = msgspec.json.Decoder(layout.struct | str | None).decode
