"""A stream, as the mapping declares it: its topics, its table and its columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from devstats.contracts.fields import GUID, INT, TEXT, TIME, FieldType
from devstats.contracts.names import Path

Need = Literal["required", "valid", "optional"]
"""A record is rejected without a `required` value, and with a `valid` one that does not fit.
An `optional` value that does not fit becomes NULL."""


@dataclass(frozen=True)
class Column:
    name: str
    type: FieldType
    paths: tuple[Path, ...] = ()
    """Where to look in a record's body. The first path that has a value is used."""
    need: Need = "optional"
    refers: str | None = None
    """The dimension whose Id this column holds."""
    is_built_in: bool = False
    if_unfilled: Literal["ignore", "note", "attention"] = "note"
    has_few_values: bool = False

    def reads_first_as(self, former: Column) -> bool:
        """Whether it gives the same value from each record in which `former` found one."""
        return self.paths[: len(former.paths)] == former.paths


@dataclass(frozen=True)
class Kind:
    """All that differs between a dimension's snapshots and the price history's facts."""

    name: Literal["snapshot", "fact"]
    is_history: bool
    """Whether every Version of an Id is kept, and a stored row is never rewritten."""
    waits_for_gate: bool
    consumer: Literal["dimensions", "prices"]
    """The argument of `devstats consume` that loads it."""
    key: tuple[str, ...]
    """The table's sorting key. It begins with the Guid of the thing that a record is about."""
    version_column: str
    time_column: str
    guard_column: str
    """Of two rows with one key, the engine keeps the one with the higher value here."""
    own_columns: tuple[Column, ...]
    """Columns that no field of the body feeds."""


SNAPSHOT = Kind(
    name="snapshot",
    is_history=False,
    waits_for_gate=False,
    consumer="dimensions",
    key=("Id",),
    version_column="SourceVersion",
    time_column="UpsertedAt",
    guard_column="SourceVersion",
    own_columns=(Column("Payload", TEXT, need="required"),),
)
FACT = Kind(
    name="fact",
    is_history=True,
    waits_for_gate=True,
    consumer="prices",
    key=("PropertyObjectId", "Version", "FactId"),
    version_column="Version",
    time_column="ChangedAt",
    guard_column="Precedence",
    own_columns=(
        Column("FactId", GUID, need="required"),
        Column("SourceEventId", TEXT, need="required"),
        Column("KafkaTime", TIME, need="required"),
        Column("KafkaOffset", INT, need="required"),
    ),
)
ARRIVAL_COLUMNS = ("KafkaTime", "KafkaOffset")
"""Which delivery of an event a fact came from. They rank facts, and are no part of the event."""
REMOVED_COLUMN = "IsRemoved"


@dataclass(frozen=True)
class Stream:
    name: str
    kind: Kind
    slug: str
    """Its name in consumer groups and metrics."""
    table: str
    topics: tuple[str, ...]
    """Without the topic prefix."""
    bodies: tuple[Path, ...]
    """Where the body is, if the mapping says so."""
    fields: tuple[Column, ...] = field(repr=False)
    """The columns that are read from the body."""

    @property
    def columns(self) -> Mapping[str, Column]:
        return {column.name: column for column in (*self.fields, *self.kind.own_columns)}

    @property
    def id_column(self) -> Column:
        return self.columns[self.kind.key[0]]

    @property
    def version_column(self) -> Column:
        return self.columns[self.kind.version_column]

    @property
    def standby_table(self) -> str:
        """The table that a rebuild fills, and that holds the former rows after the swap."""
        return f"{self.table}_standby"

    def is_nullable(self, column: Column) -> bool:
        # A snapshot with no time of its own takes its record's Kafka time.
        return column.need != "required" and column.name != self.kind.time_column

    def sql_type(self, column: Column) -> str:
        sql_type = column.type.sql_type
        return f"Nullable({sql_type})" if self.is_nullable(column) else sql_type
