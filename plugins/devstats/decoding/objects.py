"""JSON objects read by the column: one field of thousands of records at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import msgspec
import polars as pl

from devstats.contracts.names import Path, fold
from devstats.contracts.utf8 import as_text
from devstats.decoding.parser import MAX_DEPTH, NOT_AN_OBJECT, TOO_DEEP, Parser

BASE64_FIELD = "data_base64"
# A typed id, or any other value object, holds its value under this name.
VALUE_FIELD = "Value"

_string = msgspec.json.Decoder(str).decode


@dataclass(frozen=True)
class Objects:
    """A column of JSON values. Its fields are columns of JSON text, null where absent or null."""

    texts: pl.Series
    """Each object's JSON text; null where the value is no object."""
    faults: dict[int, str]
    """By position, why a value could not be read as an object."""
    _fields: dict[str, pl.Series]
    _parser: Parser
    _children: dict[str, Objects] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, positions: pl.Series) -> Objects:
        if len(positions) == len(self):
            return self
        fields = {name: column.gather(positions) for name, column in self._fields.items()}
        return Objects(self.texts.gather(positions), {}, fields, self._parser)

    def values(self, path: Path) -> list[pl.Series]:
        """What is at the path, in one column for each spelling of its last name."""
        if len(path) > 1:
            return child.values(path[1:]) if (child := self.child(path[0])) else []
        return [self._unwrapped(path[0], column) for column in self.spellings(path[0])]

    def spellings(self, name: str) -> list[pl.Series]:
        """The fields whose name differs from `name` at most in case and separators."""
        written = sorted(self._names[fold(name)], key=lambda other: (other != name, other))
        return [column for column in map(self.exactly, written) if column.count()]

    def exactly(self, name: str) -> pl.Series:
        return self._fields[name] if name in self._fields else nulls(len(self))

    def child(self, name: str) -> Objects | None:
        """The objects in a field, also those that were sent as JSON in a string."""
        if name not in self._children and (found := self.spellings(name)):
            texts = first_of(found, len(self))
            is_base64 = fold(name) == fold(BASE64_FIELD)
            texts = _from_base64(texts) if is_base64 else texts
            self._children[name] = _parse(texts, self._parser.children[fold(name)], is_base64)
        return self._children.get(name)

    def _unwrapped(self, name: str, column: pl.Series) -> pl.Series:
        is_object = column.str.starts_with("{")
        if not is_object.any():
            return column
        parser = self._parser.children[fold(name)]
        inner = _parse(column.set(~is_object, None), parser, check_depth=False)
        return first_of([*inner.spellings(VALUE_FIELD), column], len(self))

    @cached_property
    def _names(self) -> defaultdict[str, list[str]]:
        names = defaultdict(list)
        for name in self._fields:
            names[fold(name)].append(name)
        return names


def parse(texts: pl.Series, encoded: Sequence[bytes], parser: Parser) -> Objects:
    """`encoded` has the same texts as bytes, with `null` for a null."""
    return _parse(texts, parser, True, encoded)


def first_of(columns: Sequence[pl.Series], length: int) -> pl.Series:
    if len(columns) > 1:
        return pl.select(pl.coalesce(columns)).to_series()
    return columns[0] if columns else nulls(length)


def nulls(length: int) -> pl.Series:
    return pl.Series(dtype=pl.String).extend_constant(None, length)


def _parse(
    texts: pl.Series, parser: Parser, check_depth: bool, encoded: Sequence[bytes] | None = None
) -> Objects:
    # Kafka Connect writes an outbox payload as JSON inside a string.
    if len(quoted := texts.str.contains(r'^\s*"').arg_true()):
        inner = pl.Series(list(map(_unquoted, texts.gather(quoted).to_list())), dtype=pl.String)
        texts, encoded, check_depth = texts.clone().scatter(quoted, inner), None, True
    parsed = parser.parse(encoded or texts.fill_null("{}").cast(pl.Binary).to_list())
    too_deep = _too_deep(texts) if check_depth else []
    faults = parsed.faults | dict.fromkeys(too_deep, TOO_DEEP)
    return Objects(
        _without(texts, list(faults)),
        {position: fault for position, fault in faults.items() if fault != NOT_AN_OBJECT},
        {name: _without(column, too_deep) for name, column in parsed.fields.items()},
        parser,
    )


def _without(column: pl.Series, positions: list[int]) -> pl.Series:
    return column.clone().scatter(sorted(positions), None) if positions else column


def _unquoted(text: str) -> str | None:
    """The object in a JSON string, or None. A broken string is left for the parser to explain."""
    try:
        inner = _string(text)
    except msgspec.DecodeError:
        return text
    return inner if inner.lstrip().startswith("{") else None


def _too_deep(texts: pl.Series) -> list[int]:
    suspects = (texts.str.count_matches(r"[\[{]") > MAX_DEPTH).arg_true()
    if suspects.is_empty():
        return []
    brackets = texts.gather(suspects).str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+', "")
    return [
        position
        for position, nesting in zip(suspects, brackets, strict=True)
        if max(accumulate(1 if bracket in "[{" else -1 for bracket in nesting), default=0)
        > MAX_DEPTH
    ]


def _from_base64(texts: pl.Series) -> pl.Series:
    return as_text(texts.str.json_path_match("$").str.decode("base64", strict=False))
