"""What a sample of records holds, and how much of it the mapping reads."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from devstats.contracts import fields
from devstats.contracts.declaration import Column, Stream
from devstats.contracts.names import Path, fold
from devstats.contracts.records import Record
from devstats.contracts.streams import STREAMS
from devstats.decoding.bodies import Bodies, Keys
from devstats.decoding.decoder import POSITION, Decoded, Decoder
from devstats.decoding.objects import VALUE_FIELD

# Read by devstats, though into no column.
BOOKKEEPING = {("messageid",), ("contractversion",)}
KEY_IS_ID = "equals the id"
MAX_FIELDS = 500
MAX_EXAMPLE = 60
# From the narrowest: a field has the first of these types that takes all its values.
GUESSES = (fields.GUID, fields.TIME, fields.INT, fields.DECIMAL, fields.TEXT)


class Fraction(str):
    """A JSON number with a point or an exponent, as it was written."""


_decode = msgspec.json.Decoder(float_hook=Fraction).decode


@dataclass(frozen=True)
class Feed:
    column: str
    fields: list[str]
    """The fields that it was read from, the commonest first."""
    filled: int


@dataclass(frozen=True)
class UnreadField:
    path: str
    type: str
    """A type of the mapping, or `list`."""
    filled: int
    example: str


@dataclass(frozen=True)
class Survey:
    stream: str
    records: int
    rows: int
    tombstones: int
    bodies: dict[str, int]
    """Where the bodies were, and how often."""
    keys: dict[str, int]
    """How the Kafka keys relate to the ids."""
    message_ids: dict[str, int]
    feeds: list[Feed]
    unread: list[UnreadField]
    rejects: dict[str, int] = field(default_factory=dict)


def survey(decoder: Decoder, records: Sequence[Record]) -> Survey:
    stream, decoded = decoder.stream, decoder.decode(records, explain=True)
    groups, rows = decoded.bodies or [], decoded.rows
    found = values_by_path(decode(text) for group in groups for text in group.objects.texts)
    id_places = rows["IdPlace"].to_list() if "IdPlace" in rows.columns else []
    return Survey(
        stream=stream.name,
        records=len(records),
        rows=len(rows),
        tombstones=decoded.tombstones,
        bodies=_bodies(groups, decoded),
        keys=_keys(stream, decoded),
        message_ids=dict(Counter(id_places).most_common()),
        feeds=[Feed(c.name, _feeding(c, found), rows[c.name].count()) for c in stream.fields],
        unread=[_described(path, found[path]) for path in _unread(stream, found)],
        rejects=dict(
            Counter(r.reason.partition(" (byte ")[0] for r in decoded.rejects).most_common()
        ),
    )


def decode(text: str | bytes | None) -> Any:
    """None for what is not JSON."""
    try:
        return _decode(text or "null")
    except msgspec.DecodeError, RecursionError, UnicodeDecodeError:
        return None


def values_by_path(documents: Iterator[Any]) -> dict[Path, list[Any]]:
    """The values of every field at any depth, but for nulls and objects."""
    found: defaultdict[Path, list[Any]] = defaultdict(list)
    for document in documents:
        for path, value in _leaves(document, ()):
            if path in found or len(found) < MAX_FIELDS:
                found[path].append(value)
    return found


def type_of(values: Sequence[Any]) -> str:
    kinds = set(map(type, values))
    if list in kinds:
        return "list"
    if kinds == {bool}:
        return fields.BOOL.name
    # A number that is sent as a string may be a flat's number, "12" today and "12a" tomorrow.
    is_quoted = str in kinds and not any("." in value for value in values if type(value) is str)
    for guess in GUESSES:
        is_unlikely = (is_quoted and guess.family in ("integer", "decimal")) or (
            guess is fields.INT and kinds != {int}
        )
        if not is_unlikely and all(_takes(guess, value) for value in values):
            return guess.name
    return fields.TEXT.name


def _takes(field_type: fields.FieldType, value: Any) -> bool:
    try:
        field_type.validate(str(value) if isinstance(value, Fraction) else value)
    except ValueError as fault:
        return "zero Guid" in str(fault)
    return True


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict) and len(path) < 16:
        for name, inner in value.items():
            yield from _leaves(inner, (*path, name))
    elif value is not None and path:
        yield path, value


def _reads(wanted: Path, path: Path) -> bool:
    """Whether a column with the path `wanted` reads the field at `path`."""
    wanted, path = tuple(map(fold, wanted)), tuple(map(fold, path))
    return path in (wanted, (*wanted, fold(VALUE_FIELD)))


def _feeding(column: Column, found: dict[Path, list[Any]]) -> list[str]:
    paths = [path for wanted in column.paths for path in found if _reads(wanted, path)]
    return [".".join(path) for path in sorted(paths, key=lambda path: -len(found[path]))]


def _unread(stream: Stream, found: dict[Path, list[Any]]) -> list[Path]:
    # A built-in synonym is accounted for even where the mapping reads another field.
    columns = [*stream.fields, *(c for s in STREAMS if s.name == stream.name for c in s.fields)]
    wanted = BOOKKEEPING | {path for column in columns for path in column.paths}
    return [path for path in found if not any(_reads(known, path) for known in wanted)]


def _described(path: Path, values: list[Any]) -> UnreadField:
    example = (
        values[0]
        if isinstance(values[0], str)
        else msgspec.json.encode(values[0], enc_hook=str).decode()
    )
    return UnreadField(".".join(path), type_of(values), len(values), str(example)[:MAX_EXAMPLE])


def _bodies(groups: list[Bodies], decoded: Decoded) -> dict[str, int]:
    stored = decoded.rows[POSITION].implode()
    counts = {
        ".".join(g.path) or "the record itself": int(g.positions.is_in(stored).sum())
        for g in groups
    }
    return {place: count for place, count in counts.items() if count}


def _keys(stream: Stream, decoded: Decoded) -> dict[str, int]:
    keys = Keys(decoded.records).guids.gather(decoded.rows[POSITION])
    relations = {True: KEY_IS_ID, False: "differs from the id", None: "holds no Guid"}
    are_equal = keys == decoded.rows[stream.id_column.name]
    return dict(Counter(relations[is_equal] for is_equal in are_equal).most_common())
