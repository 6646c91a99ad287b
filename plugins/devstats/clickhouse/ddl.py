"""The statements that make and change a stream's table, derived from its declaration."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from string import Template

from devstats.clickhouse.catalog import OUR_COMMENT, Catalog
from devstats.clickhouse.database import Database, quoted
from devstats.contracts.declaration import FACT, SNAPSHOT, Column, Stream
from devstats.errors import BadUsage

DURABLE = "fsync_after_insert = 1, fsync_part_directory = 1"
# These change speed only, and each is left out on a server that does not know it.
TUNING = {
    # One file a part, so one fsync an insert.
    "min_bytes_for_full_part_storage": 32 * 2**20,
}
BULK_TUNING = {
    # For tables that take a hundred small inserts a second: merge many at once, into few files.
    "merge_selector_base": 80,
    "min_bytes_for_wide_part": 256 * 2**20,
}
BULK_STREAMS = ("PropertyObject", "prices")

# The facts of the first release have the defaults, which rank before any real arrival.
DEFAULTS = {"KafkaTime": "0", "KafkaOffset": "-1"}
COMPUTED = {
    SNAPSHOT: [],
    FACT: [
        # The earlier a record arrived, the higher this is, so the engine keeps the first.
        "Precedence UInt128 MATERIALIZED bitNot(toUInt128(toUnixTimestamp64Milli(KafkaTime))"
        " * toUInt128('18446744073709551616') + toUInt128(KafkaOffset + 1))",
        "StoredAt DateTime('UTC') MATERIALIZED now()",
    ],
}
INDEXES = {SNAPSHOT: [], FACT: ["recent StoredAt TYPE minmax GRANULARITY 8"]}
# A project's facts are scattered among millions, so they are read in small pieces.
SETTINGS = {SNAPSHOT: "", FACT: ", index_granularity = 256, min_compress_block_size = 4096"}


@dataclass(frozen=True)
class Dialect:
    """How statements are worded for one database."""

    database: str
    cluster: str | None = None
    is_replicated_database: bool = False
    """Such a database sends statements to its nodes itself, and refuses ON CLUSTER."""
    known_settings: Container[str] = ()

    def __post_init__(self) -> None:
        if self.cluster and not re.fullmatch(r"[\w{}.-]+", self.cluster):
            raise BadUsage(f"{self.cluster!r} is not a cluster's name or macro.")

    @classmethod
    def of(cls, database: Database, catalog: Catalog, cluster: str | None) -> Dialect:
        sql = """SELECT groupArray(name) FROM system.merge_tree_settings
                 WHERE name IN {names:Array(String)}"""
        known = database.value(sql, names=[*TUNING, *BULK_TUNING])
        return cls(database.name, cluster, catalog.engine == "Replicated", known)

    def word(self, template: str) -> str:
        on_cluster = self.cluster and not self.is_replicated_database
        return Template(template).safe_substitute(
            db=quoted(self.database),
            on_cluster=f"ON CLUSTER '{self.cluster}'" if on_cluster else "",
            replicated="Replicated" if self.cluster or self.is_replicated_database else "",
            durable=self._settings(TUNING),
            durable_bulk=self._settings(TUNING | BULK_TUNING),
            ours=f"COMMENT '{OUR_COMMENT}'",
        )

    def _settings(self, tuning: dict[str, int]) -> str:
        known = [f"{name} = {n}" for name, n in tuning.items() if name in self.known_settings]
        return ", ".join([DURABLE, *known])


def create_table(stream: Stream, name: str, computed: Mapping[str, str] = {}) -> str:
    """`computed` has MATERIALIZED and ALIAS columns to keep. The server infers their types."""
    ours = {*stream.columns, *(column.split()[0] for column in COMPUTED[stream.kind])}
    parts = [
        *(_definition(stream, column) for column in stream.columns.values()),
        *COMPUTED[stream.kind],
        *(f"{quoted(column)} {how}" for column, how in computed.items() if column not in ours),
        *(f"INDEX {index}" for index in INDEXES[stream.kind]),
    ]
    columns = ",\n    ".join(parts)
    return (
        f"CREATE TABLE IF NOT EXISTS $db.{name} $on_cluster (\n    {columns}\n) "
        f"{_engine(stream)} $ours"
    )


def create_like(stream: Stream, name: str, comment: str = OUR_COMMENT) -> str:
    """An empty copy of the stream's table, with whatever constraints and indexes it was given."""
    return (
        f"CREATE TABLE $db.{name} $on_cluster AS $db.{stream.table} "
        f"{_engine(stream)} COMMENT '{comment}'"
    )


def add_columns(stream: Stream, table: str, columns: list[Column]) -> str:
    additions = [f"ADD COLUMN IF NOT EXISTS {_definition(stream, column)}" for column in columns]
    return alter(table, additions)


def drop_columns(table: str, columns: list[Column]) -> str:
    return alter(table, [f"DROP COLUMN IF EXISTS {quoted(column.name)}" for column in columns])


def add_computed(stream: Stream) -> str:
    return alter(
        stream.table,
        [
            *(f"ADD COLUMN IF NOT EXISTS {column}" for column in COMPUTED[stream.kind]),
            *(f"ADD INDEX IF NOT EXISTS {index}" for index in INDEXES[stream.kind]),
        ],
    )


def alter(table: str, changes: list[str]) -> str:
    return f"ALTER TABLE $db.{table} $on_cluster {', '.join(changes)}"


def drop_table(name: str) -> str:
    return f"DROP TABLE IF EXISTS $db.{name} $on_cluster SYNC"


def exchange(stream: Stream) -> str:
    return f"EXCHANGE TABLES $db.{stream.table} AND $db.{stream.standby_table} $on_cluster"


def _engine(stream: Stream) -> str:
    kind = stream.kind
    key = kind.key[0] if len(kind.key) == 1 else f"({', '.join(kind.key)})"
    settings = "$durable_bulk" if stream.name in BULK_STREAMS else "$durable"
    return (
        f"ENGINE = ${{replicated}}ReplacingMergeTree({kind.guard_column}) "
        f"ORDER BY {key}\nSETTINGS {settings}{SETTINGS[kind]}"
    )


def _definition(stream: Stream, column: Column) -> str:
    sql_type = stream.sql_type(column)
    sql_type = f"LowCardinality({sql_type})" if column.has_few_values else sql_type
    has_default = column in stream.kind.own_columns and column.name in DEFAULTS
    default = f" DEFAULT {DEFAULTS[column.name]}" if has_default else ""
    return f"{quoted(column.name)} {sql_type}{default}"
