"""Proposes a mapping from a sample of records. The user reads it before applying it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import chain

from devstats.contracts.declaration import REMOVED_COLUMN, Column, Stream
from devstats.contracts.mapping import Mapping, key_in_file
from devstats.contracts.mapping_edits import with_column, with_setting
from devstats.contracts.mapping_file import Mistake
from devstats.contracts.names import Path, fold
from devstats.contracts.records import Record
from devstats.decoding import survey as surveys
from devstats.decoding.bodies import ENVELOPE_FIELDS, Keys
from devstats.decoding.decoder import Decoder
from devstats.decoding.objects import VALUE_FIELD
from devstats.decoding.survey import Survey, UnreadField, survey

REMOVAL_FLAGS = {"isdeleted", "deleted", "isremoved", "removed"}
# Words that producers use for a built-in column. The first that a field's path has, wins.
HINTS = {
    "Price": ("price", "cost", "amount"),
    "PricePerMeter": ("permeter", "persquare", "persqm", "perm2", "meterprice"),
    "TotalArea": ("area", "square"),
    "Name": ("name", "title", "caption", "label"),
    "Number": ("number", "num"),
    "Floor": ("floor", "storey", "level"),
    "Status": ("status", "state"),
    "CurrencyId": ("currency",),
    "DeveloperId": ("developer", "tenant", "builder"),
    "ProjectId": ("project", "complex"),
    "BuildingId": ("building", "house", "corpus"),
    "LayoutGroupId": ("layoutgroup", "plangroup"),
    "LayoutId": ("layout", "plan"),
    "UpsertedAt": ("updated", "modified", "changed", "upserted"),
    "SourceVersion": ("version", "revision"),
    "NewPrice": ("newprice", "price", "amount"),
}
FITS = {
    "guid": {"guid"},
    "text": {"text", "int"},
    "integer": {"int"},
    "decimal": {"int", "decimal"},
    "bool": {"bool"},
    "time": {"time"},
}


def improved(mapping: Mapping, name: str, records: Sequence[Record]) -> Mapping:
    """Each step reads the records by the mapping as the steps before left it."""
    # Most steps change nothing, and the same declaration gives the same survey.
    survey_by = cache(lambda stream: survey(Decoder(stream), records))
    steps = (_find_body, _find_identity, _fill_columns, _mark_removals, _add_columns)
    for step in steps if records else ():
        stream = mapping.named(name)
        mapping = step(mapping, stream, survey_by(stream), records)
    return mapping


def _find_body(
    mapping: Mapping, stream: Stream, found: Survey, records: Sequence[Record]
) -> Mapping:
    """Tries each object that has a Version, and keeps the one that reads the records best."""
    best, best_score = mapping, _score(found)
    for place in _places_with_a_version(records) if not stream.bodies else ():
        with suppress(Mistake):
            tried = with_setting(mapping, stream.name, "body", ".".join(place))
            if (score := _score(survey(Decoder(tried.named(stream.name)), records))) > best_score:
                best, best_score = tried, score
    return best


def _score(found: Survey) -> tuple[int, int, int]:
    return (
        found.rows,
        found.keys.get(surveys.KEY_IS_ID, 0),
        sum(feed.filled for feed in found.feeds),
    )


def _places_with_a_version(records: Sequence[Record]) -> list[Path]:
    documents = (surveys.decode(record.value()) for record in records)
    paths = surveys.values_by_path(documents)
    places = [
        path[:-1] for path in paths if len(path) > 1 and fold(path[-1]) in HINTS["SourceVersion"]
    ]
    # The decoder looks into these by itself.
    return [
        place for place in places if not set(map(fold, place)) <= set(map(fold, ENVELOPE_FIELDS))
    ][:20]


def _find_identity(
    mapping: Mapping, stream: Stream, found: Survey, records: Sequence[Record]
) -> Mapping:
    """The id is the field that equals the Kafka key. Only the key can tell."""
    if found.keys.get(surveys.KEY_IS_ID, 0) * 2 < found.records - found.tombstones:
        keys = set(Keys(records).guids.drop_nulls())
        for field in found.unread:
            if field.example.lower() in keys:
                return _moved(mapping, stream, stream.id_column, field)
    return mapping


def _fill_columns(mapping: Mapping, stream: Stream, found: Survey, _: object) -> Mapping:
    absent = {feed.column for feed in found.feeds if not feed.fields}
    empty = [c for c in stream.fields if c.name in absent and c.paths and c is not stream.id_column]
    # The closest fits are settled first, so that `PricePerMeter` does not take the price's field.
    fits = [(rank, c, field) for c in empty for field in found.unread if (rank := _fit(c, field))]
    used: set[str] = set()
    for _, column, field in sorted(fits, key=lambda fit: fit[0], reverse=True):
        if column.name in absent and field.path not in used:
            absent.remove(column.name)
            used.add(field.path)
            mapping = _moved(mapping, stream, column, field)
    for column in empty if found.rows else ():
        if (
            column.name in absent
            and column.if_unfilled == "attention"
            and stream.is_nullable(column)
        ):
            note = "no field was found for it: map it, or leave it false"
            mapping = with_column(mapping, stream.name, column.name, False, note)
    return mapping


def _fit(column: Column, field: UnreadField) -> tuple[int, int, int] | None:
    """The longer the hint that matches, and the shorter the path, the better."""
    names = [fold(name) for name in field.path.split(".")]
    path = "".join(names)
    # `Building.Name` is the building's name, and not this dimension's.
    parents = [HINTS[name] for name in HINTS if name.endswith("Id") and name != column.name]
    is_of_a_parent = not column.refers and len(names) > 1 and names[0] in chain(*parents)
    hints = [word for word in (fold(column.name), *HINTS.get(column.name, ())) if word in path]
    if not hints or field.type not in FITS[column.type.family] or is_of_a_parent:
        return None
    return len(hints[0]), len(hints), -len(path)


def _mark_removals(mapping: Mapping, stream: Stream, found: Survey, _: object) -> Mapping:
    flags = [f.path for f in found.unread if f.type == "bool" and fold(f.path) in REMOVAL_FLAGS]
    if not (flags and found.rows) or stream.kind.is_history or REMOVED_COLUMN in stream.columns:
        return mapping
    return with_setting(mapping, stream.name, "removed", flags[0])


def _add_columns(mapping: Mapping, stream: Stream, found: Survey, _: object) -> Mapping:
    for field in found.unread if found.rows else ():
        if field.type != "list":
            mapping = _with_column_for(field, mapping, mapping.named(stream.name))
    return mapping


def _with_column_for(field: UnreadField, mapping: Mapping, stream: Stream) -> Mapping:
    """Unchanged if no name for the column is free and allowed."""
    name, taken = _column_name(field), set(map(fold, stream.columns))
    dimensions = {fold(f"{other.name}Id"): other.name for other in mapping.dimensions}
    refers = dimensions.get(fold(name)) if field.type == "guid" else None
    entry = {"refers": refers} if refers else {"type": field.type}
    for candidate in (one for one in (name, f"{name}Field") if fold(one) not in taken):
        is_found_by_name = fold(candidate) == fold(field.path) and "." not in field.path
        source = {} if is_found_by_name else {"from": field.path}
        with suppress(Mistake):
            return with_column(mapping, stream.name, candidate, entry | source, _such_as(field))
    return mapping


def _column_name(field: UnreadField) -> str:
    path = field.path.removesuffix(f".{VALUE_FIELD}")
    words = re.findall(r"[^\W_]+", path)
    return "".join(w.capitalize() if w.isupper() else w[0].upper() + w[1:] for w in words)


def _moved(mapping: Mapping, stream: Stream, column: Column, field: UnreadField) -> Mapping:
    with suppress(Mistake):
        return with_column(
            mapping, stream.name, key_in_file(column), {"from": field.path}, _such_as(field)
        )
    return mapping


def _such_as(field: UnreadField) -> str:
    return f"such as {''.join(filter(str.isprintable, field.example))}"
