"""The mapping: the built-in streams, with what the user's file changes and adds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.resources import files

from pydantic.alias_generators import to_snake

from devstats.contracts import mapping_file
from devstats.contracts.declaration import FACT, REMOVED_COLUMN, SNAPSHOT, Column, Stream
from devstats.contracts.fields import BOOL, GUID, TIME, TYPES, USER_TYPES, FieldType
from devstats.contracts.mapping_file import BuiltInColumnEntry, ColumnEntry, Mistake, StreamEntry
from devstats.contracts.names import closest, fold, unknown
from devstats.errors import BadUsage

RESERVED_COLUMNS = ("SourceVersion", REMOVED_COLUMN, "Precedence", "StoredAt")
# These are words of the command line and of our metrics.
RESERVED_STREAMS = ("dimensions", "watchdog")
# Names this alike, from 0 to 1, are taken for a typing mistake: `Projects` for `Project`.
A_SLIP_APART = 0.9


@dataclass(frozen=True)
class Mapping:
    text: str
    """The user's file. It is empty for the built-in mapping."""
    time_zone: str
    streams: tuple[Stream, ...]
    """Dimensions first, parents before children; the price history last."""

    @property
    def dimensions(self) -> tuple[Stream, ...]:
        return tuple(stream for stream in self.streams if stream.kind is SNAPSHOT)

    @property
    def prices(self) -> Stream:
        return self.streams[-1]

    def named(self, name: str) -> Stream:
        return named(name, self.streams)


def named(name: str, among: Sequence[Stream]) -> Stream:
    """The stream that a person means by `PropertyObject`, `property-object` or its table."""
    if stream := _find(name, among):
        return stream
    raise BadUsage(unknown("name", name, [stream.name for stream in among]))


def select(names: Iterable[str] | None, among: Sequence[Stream]) -> list[Stream]:
    """The named streams, in the mapping's order; all of them if none is named."""
    listed = [names] if isinstance(names, str) else names or []
    chosen = {named(name, among) for text in listed for name in text.split(",") if name.strip()}
    if listed and not chosen:
        raise BadUsage(unknown("name", "", [stream.name for stream in among]))
    return [stream for stream in among if stream in chosen or not chosen]


def select_with_added(names: Iterable[str], among: Sequence[Stream]) -> list[Stream]:
    """As `select`, but all the built-in dimensions together stand for every dimension.

    That is for callers whose default is fixed before the mapping in force is known.
    """
    chosen = select(names, among)
    has_all = {s.name for s in _built_in().dimensions} <= {stream.name for stream in chosen}
    return [stream for stream in among if stream in chosen or (has_all and stream.kind is SNAPSHOT)]


@lru_cache(maxsize=16)
def parse(text: str = "") -> Mapping:
    """Raises `BadUsage` with the key of the first mistake and its likely fix."""
    built_in = _built_in()
    zone, entries = mapping_file.read(text)
    streams = {stream.name: stream for stream in built_in.streams}
    seen: dict[str, str] = {}
    for name, entry in entries.items():
        known = _find(name, list(streams.values()))
        base = known or _new_dimension(name, entry, list(streams.values()))
        if seen.setdefault(base.name, name) != name:
            raise Mistake(name, f"[{seen[base.name]}] is the same stream. Make the two one.")
        streams[base.name] = _changed(base, entry, name)
    ordered = sorted(streams.values(), key=lambda stream: stream.kind.is_history)
    _check_topics(ordered)
    return Mapping(
        text, zone or built_in.time_zone, tuple(_with_references(s, ordered) for s in ordered)
    )


def built_in_text() -> str:
    return files(__package__).joinpath("built_in.toml").read_text("utf-8")


def key_in_file(column: Column) -> str:
    """The file names a snapshot's version as the record does."""
    return "Version" if column.name == "SourceVersion" else column.name


def _find(name: str, among: Sequence[Stream]) -> Stream | None:
    return next((s for s in among if fold(name) in map(fold, (s.name, s.slug, s.table))), None)


@lru_cache(maxsize=1)
def _built_in() -> Mapping:
    zone, entries = mapping_file.read(built_in_text())
    streams = []
    for name, entry in entries.items():
        base = _dimension(name)
        if name == "prices":
            table, topics = "fact_property_object_price_history", tuple(entry.topics or ())
            base = Stream(name, FACT, "price-history", table, topics, (), ())
        columns = {column.name: column for column in base.fields}
        for key, written in entry.columns.items():
            columns[key] = _built_in_column(key, written, columns.get(key))
        streams.append(replace(base, fields=tuple(columns.values())))
    return Mapping("", str(zone), tuple(streams))


def _built_in_column(name: str, written: object, common: Column | None) -> Column:
    entry = BuiltInColumnEntry.model_validate(written)
    paths = tuple(entry.paths or [(name,)])
    if common:
        return replace(common, paths=paths)
    return Column(
        name,
        TYPES[entry.type or "guid"],
        paths,
        entry.need,
        entry.refers,
        is_built_in=True,
        if_unfilled=entry.if_unfilled or ("attention" if entry.refers else "note"),
        has_few_values=entry.few_values,
    )


def _dimension(name: str) -> Stream:
    snake = to_snake(name)
    slug = snake.replace("_", "-")
    times = (("UpsertedAt",), ("UpdatedAt",), ("ModifiedAt",))
    common = (
        Column("Id", GUID, ((f"{name}Id",), ("Id",)), "required", is_built_in=True),
        Column("SourceVersion", TYPES["version"], (("Version",),), "required", is_built_in=True),
        Column("UpsertedAt", TIME, times, is_built_in=True, if_unfilled="ignore"),
    )
    return Stream(name, SNAPSHOT, slug, f"dim_{snake}", (f"{slug}-upserted.v1",), (), common)


def _new_dimension(name: str, entry: StreamEntry, others: Sequence[Stream]) -> Stream:
    likely = closest(name, [stream.name for stream in others])
    hint = f" Or did you mean [{likely}]?" if likely else ""
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,59}", name):
        raise Mistake(name, f"Name a dimension with Latin letters and digits, as in Section.{hint}")
    if fold(name) in RESERVED_STREAMS or fold(name).endswith("standby"):
        raise Mistake(name, "devstats uses that name itself. Choose another.")
    stream = _dimension(name)
    common = {fold(key_in_file(column)) for column in stream.fields}
    for key, written in entry.columns.items():
        # A misspelt [Stream] looks like a new one whose columns have no type.
        has_no_type = written is False or (isinstance(written, dict) and set(written) <= {"from"})
        if has_no_type and fold(key) not in common:
            advice = f'{name} is a new dimension, so give the column a type: type = "text".{hint}'
            raise Mistake(f"{name}.columns.{key}", advice)
    if meant := closest(name, [other.name for other in _built_in().streams], A_SLIP_APART):
        raise Mistake(name, f"Did you mean [{meant}]? A new dimension needs a name less like it.")
    return stream


def _changed(stream: Stream, entry: StreamEntry, key: str) -> Stream:
    columns = {fold(key_in_file(column)): column for column in stream.fields}
    ours = (*RESERVED_COLUMNS, *stream.columns, f"{stream.name}Id")
    taken = set(map(fold, ours)) - columns.keys()
    for name, written in entry.columns.items():
        place = f"{key}.columns.{name}"
        if fold(name) in taken:
            raise Mistake(
                place, "That name is taken. Choose another, and name its field in `from`."
            )
        taken.add(fold(name))
        if known := columns.get(fold(name)):
            columns[fold(name)] = _changed_column(stream, known, written, place)
        else:
            columns[fold(name)] = _new_column(stream, name, written, place)
    if entry.removed:
        if stream.kind.is_history:
            raise Mistake(
                f"{key}.removed", "A fact is never removed. Put it under [PropertyObject]."
            )
        columns[REMOVED_COLUMN] = Column(
            REMOVED_COLUMN, BOOL, tuple(entry.removed), if_unfilled="ignore"
        )
    return replace(
        stream,
        topics=tuple(entry.topics or stream.topics),
        bodies=tuple(entry.body or ()),
        fields=tuple(columns.values()),
    )


def _changed_column(stream: Stream, column: Column, written: object, key: str) -> Column:
    if written is False:
        if column.need == "required":
            raise Mistake(key, 'Every record must have it. Say where: { from = "A.Path" }.')
        return replace(column, paths=(), if_unfilled="ignore")
    entry = mapping_file.validated(ColumnEntry, written, key)
    if entry.refers and fold(entry.refers) != fold(column.refers or ""):
        raise Mistake(f"{key}.refers", "A built-in column keeps its meaning. Add a new column.")
    if entry.type not in (None, column.type.name):
        is_fixed = column.type.family in ("guid", "time") or column.need == "required"
        if is_fixed or stream.kind.is_history:
            raise Mistake(f"{key}.type", "The contract fixes this column's type. Leave `type` out.")
        column = replace(column, type=_type(entry, key), has_few_values=False)
    return replace(column, paths=tuple(entry.paths or column.paths))


def _new_column(stream: Stream, name: str, written: object, key: str) -> Column:
    if not re.fullmatch(r"[^\W\d_]\w{0,59}", name):
        raise Mistake(key, "Name a column with letters, digits and _, and its field in `from`.")
    entry = None if written is False else mapping_file.validated(ColumnEntry, written, key)
    if entry is None or not (entry.type or entry.refers):
        likely = closest(name, map(key_in_file, stream.fields))
        hint = f" Or did you mean {likely}?" if likely else ""
        raise Mistake(key, f"A new column needs a type: one of {', '.join(USER_TYPES)}.{hint}")
    if entry.refers and entry.type not in (None, GUID.name):
        raise Mistake(f"{key}.type", "A column with `refers` is a Guid. Leave `type` out.")
    paths = tuple(entry.paths or [(name,)])
    if entry.refers:
        return Column(name, GUID, paths, refers=entry.refers, if_unfilled="attention")
    is_name = fold(name) == "name"
    return Column(name, _type(entry, key), paths, if_unfilled="attention" if is_name else "note")


def _type(entry: ColumnEntry, key: str) -> FieldType:
    if (found := USER_TYPES.get(str(entry.type).lower())) is None:
        raise Mistake(f"{key}.type", unknown("type", str(entry.type), USER_TYPES))
    return found


def _with_references(stream: Stream, streams: Sequence[Stream]) -> Stream:
    """Spells each `refers` as its dimension is named."""
    dimensions = [other for other in streams if other.kind is SNAPSHOT]

    def resolved(column: Column) -> Column:
        if column.refers is None:
            return column
        if (target := _find(column.refers, dimensions)) is None:
            advice = unknown("dimension", column.refers, [other.name for other in dimensions])
            raise Mistake(f"{stream.name}.columns.{column.name}.refers", advice)
        return replace(column, refers=target.name)

    return replace(stream, fields=tuple(map(resolved, stream.fields)))


def _check_topics(streams: Sequence[Stream]) -> None:
    readers: dict[str, str] = {}
    for stream in streams:
        for topic in stream.topics:
            if readers.setdefault(topic, stream.name) != stream.name:
                advice = f"{readers[topic]} reads {topic} too. A topic feeds one stream."
                raise Mistake(f"{stream.name}.topics", advice)
