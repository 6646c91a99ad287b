"""The one decode path. A record gives a row, a tombstone or a reason, whatever its neighbours."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from devstats.contracts.declaration import Column, Stream
from devstats.contracts.mapping import key_in_file
from devstats.contracts.names import fold
from devstats.contracts.records import Record, Reject
from devstats.decoding import bodies, message_ids, own_columns, texts, values
from devstats.decoding.bodies import Bodies, Keys
from devstats.decoding.objects import VALUE_FIELD
from devstats.decoding.own_columns import CONTRACT_VERSION, Chunk
from devstats.decoding.parser import Parser
from devstats.runtime.logs import log

POSITION = "#"
"""The column that gives the place of a row's record among the records that were decoded."""
MAX_WARNINGS = 100

type Chooser = Callable[[pl.DataFrame], pl.Series]
"""Takes the position, id and Version of each readable record. Returns the positions to decode."""


@dataclass(frozen=True)
class Decoded:
    records: Sequence[Record]
    rows: pl.DataFrame
    """The table's columns and `POSITION`, in the order of the records."""
    passed_over: pl.DataFrame
    """The position, id and Version of each readable record that the chooser did not want."""
    rejects: list[Reject]
    tombstones: int
    removals: pl.DataFrame
    """`Id` and `RemovedAt` of each tombstone that has a Guid in its key."""
    nulled: int
    bodies: list[Bodies] | None


class Decoder:
    """Decodes one stream, and remembers what it has warned of. Not for several threads."""

    def __init__(self, stream: Stream, message_id_header: str | None = None) -> None:
        self.stream = stream
        paths = (*stream.bodies, *(path for column in stream.fields for path in column.paths))
        names = {name for path in paths for name in path} | {
            *(*bodies.ENVELOPE_FIELDS, *message_ids.ENVELOPE_NAMES, VALUE_FIELD, CONTRACT_VERSION)
        }
        self._parser = Parser(set(map(fold, names)))
        preferred = [message_id_header.lower()] if message_id_header else []
        self._id_headers = (*preferred, *message_ids.HEADER_NAMES)
        self._identity = [stream.id_column, stream.version_column]
        self._others = [column for column in stream.fields if column not in self._identity]
        self._warned: set[str] = set()
        self._is_explaining = False

    @property
    def schema(self) -> dict[str, pl.DataType]:
        columns = {name: values.dtype(column.type) for name, column in self.stream.columns.items()}
        return {POSITION: pl.UInt32(), **columns}

    def decode(
        self, records: Sequence[Record], choose: Chooser | None = None, *, explain: bool = False
    ) -> Decoded:
        """With `explain`, the result says where each body and message id was found.

        Such a sample is not being loaded, so nothing in it is warned of.
        """
        self._is_explaining = explain
        keys, read = Keys(records), texts.read(records, self._parser)
        groups, unfound = bodies.find(self.stream, read.objects, keys)
        groups = [group for group in groups if len(group.positions)]
        faults = _Faults(unfound | read.faults)
        chunk = Chunk(records, read.payloads, self._id_headers, self._warn_of)

        identities = [self._identify(group, keys, faults) for group in groups]
        readable = faults.without_rejected(self._joined(identities, self._identity))
        chosen = choose(readable) if choose else None
        parts = []
        for group, identity in zip(groups, identities, strict=True):
            wanted = group.positions.is_in(chosen.implode()) if chosen is not None else None
            if wanted is not None:
                group, identity = group.take(wanted), identity.filter(wanted)
            if len(identity):
                parts.append(self._complete(identity, group, chunk, faults))
        rows = faults.without_rejected(self._joined(parts, list(self.stream.columns.values())))

        reasons = faults.reasons()
        tombstones = [records[at] for at in reasons if texts.is_tombstone(records[at])]
        return Decoded(
            records=records,
            rows=rows if explain else rows.select(*self.schema),
            passed_over=readable.clear()
            if chosen is None
            else readable.filter(~pl.col(POSITION).is_in(chosen.implode())),
            rejects=[
                Reject(records[at], reason)
                for at, reason in reasons.items()
                if not texts.is_tombstone(records[at])
            ],
            tombstones=len(tombstones),
            removals=_removals(tombstones),
            nulled=faults.nulled,
            bodies=groups if explain else None,
        )

    def _identify(self, group: Bodies, keys: Keys, faults: _Faults) -> pl.DataFrame:
        for versions in group.objects.spellings(CONTRACT_VERSION):
            versions = versions.str.strip_chars('"')
            self._warn_of(CONTRACT_VERSION, versions.filter(versions != "1"))
        id_column, version_column = self._identity
        found = [group.id_text(id_column, keys), group.text(version_column)]
        return self._read(self._identity, found, group, faults).insert_column(
            0, group.positions.alias(POSITION)
        )

    def _complete(
        self, identity: pl.DataFrame, group: Bodies, chunk: Chunk, faults: _Faults
    ) -> pl.DataFrame:
        others = self._read(self._others, list(map(group.text, self._others)), group, faults)
        return own_columns.COMPLETE[self.stream.kind](identity.hstack(others), group, chunk)

    def _read(
        self, columns: list[Column], found: list[pl.Series], group: Bodies, faults: _Faults
    ) -> pl.DataFrame:
        typed = values.read([(c.type, text) for c, text in zip(columns, found, strict=True)])
        for column, text, result in zip(columns, found, typed, strict=True):
            wrong = dict(result.faults)
            if column.need == "required" and text.has_nulls():
                wrong |= dict.fromkeys(text.is_null().arg_true(), "is missing")
            if column.need != "optional":
                for at, fault in wrong.items():
                    faults.add(group.positions[at], f"{_field_name(column)}: {fault}")
            elif wrong:
                faults.nulled += len(wrong)
                if self._is_news(column.name):
                    shown = reprlib.repr(text[next(iter(wrong))])
                    name = self.stream.name
                    log.warning(
                        "%s: %s %s does not fit its column: left out", name, column.name, shown
                    )
        return pl.DataFrame(
            {c.name: result.values for c, result in zip(columns, typed, strict=True)}
        )

    def _joined(self, parts: list[pl.DataFrame], columns: list[Column]) -> pl.DataFrame:
        if not parts:
            return pl.DataFrame(schema=self.schema).select(POSITION, *(c.name for c in columns))
        return parts[0] if len(parts) == 1 else pl.concat(parts).sort(POSITION)

    def _warn_of(self, field: str, unknown: pl.Series) -> None:
        for value in unknown.unique().head(MAX_WARNINGS) if len(unknown) else ():
            if value is not None and self._is_news(f"{field} {value:.200}"):
                shown = reprlib.repr(value)
                log.warning("%s: unknown %s %s: loaded as it is", self.stream.name, field, shown)

    def _is_news(self, subject: str) -> bool:
        if self._is_explaining or subject in self._warned or len(self._warned) >= MAX_WARNINGS:
            return False
        self._warned.add(subject)
        return True


class _Faults:
    """What is wrong with a chunk's records, by position."""

    def __init__(self, unreadable: dict[int, str]) -> None:
        self.nulled = 0
        self._found = defaultdict(list, {at: [fault] for at, fault in unreadable.items()})

    def add(self, position: int, fault: str) -> None:
        self._found[position].append(fault)

    def without_rejected(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(~pl.col(POSITION).is_in(list(self._found))) if self._found else rows

    def reasons(self) -> dict[int, str]:
        """A reason names each bad field and no value, so that like faults share one."""
        return {at: "; ".join(self._found[at]) for at in sorted(self._found)}


def _field_name(column: Column) -> str:
    return ".".join(column.paths[0]) if len(column.paths) == 1 else key_in_file(column)


def _removals(tombstones: list[Record]) -> pl.DataFrame:
    if not tombstones:
        return pl.DataFrame()
    times = own_columns.kafka_times(tombstones)
    return pl.DataFrame({"Id": Keys(tombstones).guids, "RemovedAt": times}).drop_nulls()
