"""Finds each record's body: the object that holds its fields, in an envelope or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from devstats.contracts.declaration import Column, Stream
from devstats.contracts.fields import ANY_GUID, GUID
from devstats.contracts.names import Path
from devstats.contracts.records import Record, each
from devstats.contracts.utf8 import as_text
from devstats.decoding import values
from devstats.decoding.objects import BASE64_FIELD, Objects, first_of

# MassTransit, CloudEvents and Debezium's outbox router.
ENVELOPE_FIELDS = ("message", "data", BASE64_FIELD, "payload")
MAX_ENVELOPES = 4
# Points in a candidate's score. A whole candidate has both an id and a Version.
HAS_THE_KEY, IS_WHOLE = 2**12, 2**11
TIE = "body: two objects in the record fit equally well. Set `body` in the mapping"


class Keys:
    """The Guid in each record's Kafka key, read only if something asks for it."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records

    @cached_property
    def guids(self) -> pl.Series:
        """Null for a key with no Guid, or with several."""
        keys = as_text(pl.Series(each(self._records, "key"), dtype=pl.Binary))
        found = keys.str.extract_all(ANY_GUID)
        only = found.list.first().set(found.list.len() != 1, None)
        return values.read([(GUID, '"' + only + '"')])[0].values


@dataclass(frozen=True)
class Bodies:
    """The objects at one place in some of a chunk's records."""

    path: Path
    positions: pl.Series
    """Which records they are in."""
    objects: Objects
    envelopes: Objects | None
    """The objects just around them."""

    def take(self, chosen: pl.Series) -> Bodies:
        """Those for which `chosen` is true."""
        if chosen.all(ignore_nulls=False):
            return self
        at = chosen.arg_true()
        envelopes = self.envelopes.take(at) if self.envelopes else None
        return Bodies(self.path, self.positions.gather(at), self.objects.take(at), envelopes)

    def text(self, column: Column) -> pl.Series:
        return first_of(self._sources(column), len(self.objects))

    def id_text(self, column: Column, keys: Keys) -> pl.Series:
        """Of several ids, the one that equals the key; failing that, the first."""
        sources = self._sources(column)
        if len(sources) > 1:
            sources = [*(s.set(~self._is_key(s, keys), None) for s in sources), *sources]
        return first_of(sources, len(self.objects))

    def has_the_key(self, column: Column, keys: Keys) -> pl.Series:
        return self._is_key(self.id_text(column, keys), keys)

    def _sources(self, column: Column) -> list[pl.Series]:
        return [found for path in column.paths for found in self.objects.values(path)]

    def _is_key(self, text: pl.Series, keys: Keys) -> pl.Series:
        if text.null_count() == len(text):
            return text.is_not_null()
        ids = values.read([(GUID, text)])[0].values
        return (ids == keys.guids.gather(self.positions)).fill_null(False)


def find(stream: Stream, records: Objects, keys: Keys) -> tuple[list[Bodies], dict[int, str]]:
    """The bodies, grouped by their place, and by position why a record has none."""
    whole = Bodies((), pl.int_range(len(records), dtype=pl.UInt32, eager=True), records, None)
    if stream.bodies:
        return _declared(stream, whole)
    candidates = [whole, *_enveloped(whole)]
    if len(candidates) == 1:
        return [whole.take(records.texts.is_not_null())], {}
    return _best(stream, candidates, keys)


def _declared(stream: Stream, whole: Bodies) -> tuple[list[Bodies], dict[int, str]]:
    groups, waiting = [], whole.objects.texts.is_not_null()
    for path in stream.bodies:
        found: Bodies | None = whole
        for name in path:
            found = found and _inside(found, name)
        if found:
            groups.append(found.take(waiting & found.objects.texts.is_not_null()))
            waiting = waiting & found.objects.texts.is_null()
    places = " or ".join(".".join(path) for path in stream.bodies)
    return groups, dict.fromkeys(waiting.arg_true(), f"body: there is no object at {places}")


def _inside(outer: Bodies, name: str) -> Bodies | None:
    if (inner := outer.objects.child(name)) is None:
        return None
    return replace(outer, path=(*outer.path, name), objects=inner, envelopes=outer.objects)


def _enveloped(outer: Bodies) -> Iterator[Bodies]:
    for name in ENVELOPE_FIELDS if len(outer.path) < MAX_ENVELOPES else ():
        if inner := _inside(outer, name):
            yield inner
            yield from _enveloped(inner)


def _best(
    stream: Stream, candidates: list[Bodies], keys: Keys
) -> tuple[list[Bodies], dict[int, str]]:
    scores = _scores(stream, candidates, keys)
    best = pl.select(pl.max_horizontal(scores)).to_series()
    winners = [(score == best).fill_null(False) for score in scores]
    rivals = pl.select(pl.sum_horizontal(winners)).to_series()
    faults = dict.fromkeys(((rivals > 1) & (best & IS_WHOLE > 0)).arg_true(), TIE)
    for candidate in candidates[1:]:
        # The broken part may be the body, unless the key shows that another part is.
        for position, fault in candidate.objects.faults.items():
            if best[position] < HAS_THE_KEY:
                faults[position] = f"{'.'.join(candidate.path)}: {fault}"
    groups, waiting = [], ~candidates[0].positions.is_in(list(faults))
    for candidate, wins in zip(candidates, winners, strict=True):
        groups.append(candidate.take(waiting & wins))
        waiting = waiting & ~wins
    return groups, faults


def _scores(stream: Stream, candidates: list[Bodies], keys: Keys) -> list[pl.Series]:
    """The key counts most, then having an id and a Version, then the built-in columns filled."""
    ids = [c.id_text(stream.id_column, keys).is_not_null() for c in candidates]
    is_contested = sum(bool(has_id.any()) for has_id in ids) > 1 or any(
        candidate.objects.faults for candidate in candidates[1:]
    )
    scores = []
    for candidate, has_id in zip(candidates, ids, strict=True):
        has_version = candidate.text(stream.version_column).is_not_null()
        is_whole = has_id & has_version
        # Where no candidate is whole, the likeliest one is named in the dead letter.
        likelihood = 8 * (2 * has_id.cast(int) + has_version.cast(int)) + len(candidate.path)
        score = pl.when(is_whole).then(IS_WHOLE).otherwise(likelihood)
        if is_contested:
            # An inner object with the key and no Version is a broken body. The envelope around it
            # must not be stored in its place.
            has_key = candidate.has_the_key(stream.id_column, keys) & (
                is_whole | bool(candidate.path)
            )
            filled = [candidate.text(c).is_not_null() for c in stream.fields if c.is_built_in]
            score += pl.lit(has_key) * HAS_THE_KEY + pl.sum_horizontal(filled) * pl.lit(is_whole)
        present = candidate.objects.texts.is_not_null()
        scores.append(pl.select(pl.when(present).then(score.cast(pl.Int64))).to_series())
    return scores
