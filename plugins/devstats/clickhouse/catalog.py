"""What the database holds, and whether a table is one that the guarantee holds for."""

import re
from dataclasses import dataclass, field

from devstats.clickhouse.database import Database
from devstats.contracts.declaration import Stream
from devstats.contracts.offsets import Owner
from devstats.errors import Fatal, Missing, Unfit

OUR_COMMENT = "devstats"
SUCCESSOR_OF = "successor of "
ZERO_UUID = "00000000-0000-0000-0000-000000000000"
REPLACING = re.compile(r"(?:Replicated|Shared)?ReplacingMergeTree(?:\((?:'[^']*',? ?)*([^)]*)\))?")


@dataclass(frozen=True)
class Table:
    name: str
    uuid: str = ""
    comment: str = ""
    engine_full: str = ""
    sorting_key: str = ""
    partition_key: str = ""
    materialized_views: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The type of each column that an insert can fill, without `LowCardinality`."""
    computed: dict[str, str] = field(default_factory=dict)
    """The other columns' definitions, such as `ALIAS Price / 2`."""

    @property
    def is_ours(self) -> bool:
        return self.comment.partition(" ")[0] == OUR_COMMENT

    @property
    def former_id(self) -> str | None:
        return self.comment.partition(SUCCESSOR_OF)[2] or None

    @property
    def is_replicated(self) -> bool:
        return self.engine_full.startswith(("Replicated", "Shared"))

    @property
    def collapses_rows(self) -> bool:
        return bool(REPLACING.match(self.engine_full))


@dataclass(frozen=True)
class Catalog:
    database: str
    engine: str
    """The database's; empty if it does not exist."""
    server_id: str
    tables: dict[str, Table]

    @property
    def owner(self) -> Owner:
        schema = self.tables.get("schema_migrations", Table(""))
        return Owner(schema.uuid, f"{self.server_id}/{self.database}")

    def fit_table(self, stream: Stream, name: str | None = None) -> Table:
        """The stream's table, or the one named, if it is fit to be written."""
        name = name or stream.table
        self.check_engine()
        if (table := self.tables.get(name)) is None:
            raise Missing(
                f"ClickHouse has no table {self.database}.{name}. "
                "Run `devstats migrate`, or check DEVSTATS_DATABASE."
            )
        if faults := self.faults(stream, table):
            raise Unfit(
                f"Table {self.database}.{name} would break the guarantee: {'; '.join(faults)}.\n"
                "Run `devstats migrate`: it upgrades the table, or says how to rebuild it."
            )
        return table

    def check_engine(self) -> None:
        has_no_uuid = any(table.uuid == ZERO_UUID for table in self.tables.values())
        if has_no_uuid or self.engine == "Ordinary":
            raise Fatal(
                f"The tables of database {self.database} ({self.engine}) have no UUID, so a "
                "replaced table could not be told from the old one. Use an Atomic database."
            )

    def faults(self, stream: Stream, table: Table) -> list[str]:
        on_one_node = self.engine == "Replicated" and not table.is_replicated
        return [
            *([] if table.is_ours else ["devstats did not create it"]),
            *engine_faults(stream, table),
            *(["it is not replicated, so each node has other rows"] if on_one_node else []),
            *column_faults(stream, table),
        ]


@dataclass(frozen=True)
class _Listing:
    engine: str
    server_id: str
    tables: list[tuple[str, str, str, str, str, str, list[str]]]
    """The fields of `Table`, in its order."""
    columns: list[tuple[str, str, str, str, str]]
    """Table, name, type, kind of default and its expression."""


def read(database: Database) -> Catalog:
    # Views are listed apart: for `engine_full`, the server would parse each one's long query.
    [listing] = database.select(
        _Listing,
        """SELECT
               (SELECT any(engine) FROM system.databases WHERE name = {db:String}) AS Engine,
               serverUUID() AS ServerId,
               (SELECT groupArray((name, uuid, comment, engine_full, sorting_key, partition_key,
                                   dependencies_table)::Tuple(String, UUID, String, String, String,
                                                              String, Array(String)))
                FROM (
                    SELECT name, uuid, comment, engine_full, sorting_key, partition_key,
                           dependencies_table
                    FROM system.tables WHERE database = {db:String} AND engine != 'View'
                    UNION ALL
                    SELECT name, uuid, comment, '', '', '', dependencies_table
                    FROM system.tables WHERE database = {db:String} AND engine = 'View'
                )) AS Tables,
               (SELECT groupArray([table, name, type, default_kind, default_expression])
                FROM system.columns WHERE database = {db:String}) AS Columns""",
        db=database.name,
    )
    tables = {row[0]: Table(*row) for row in listing.tables}
    for table, name, sql_type, kind, expression in listing.columns:
        if table in tables and kind in ("", "DEFAULT"):
            tables[table].columns[name] = re.sub(r"^LowCardinality\((.*)\)$", r"\1", sql_type)
        elif table in tables:
            tables[table].computed[name] = f"{kind} {expression}"
    return Catalog(database.name, listing.engine, listing.server_id, tables)


def table_id(database: Database, name: str) -> str | None:
    sql = "SELECT uuid FROM system.tables WHERE database = {db:String} AND name = {name:String}"
    found: str | None = database.value(sql, db=database.name, name=name)
    return found


def database_of(database: Database, table_uuid: str) -> str | None:
    sql = "SELECT database FROM system.tables WHERE toString(uuid) = {id:String}"
    found: str | None = database.value(sql, id=table_uuid)
    return found


def column_faults(stream: Stream, table: Table) -> list[str]:
    return [
        f"column {name} is {table.columns.get(name, 'missing')}, not {stream.sql_type(column)}"
        for name, column in stream.columns.items()
        if table.columns.get(name) != stream.sql_type(column)
    ]


def engine_faults(stream: Stream, table: Table) -> list[str]:
    guard, key = stream.kind.guard_column, ", ".join(stream.kind.key)
    engine = REPLACING.match(table.engine_full)
    on_local_disk = not table.engine_full.startswith("Shared")
    has_fsync = re.search(r"fsync_after_insert = '?(1|true)", table.engine_full)
    checks = {
        f"the engine is not ReplacingMergeTree({guard})": not engine or engine[1] != guard,
        f"it is ordered by ({table.sorting_key}), not ({key})": table.sorting_key != key,
        "it is partitioned, and rows collapse only inside a partition": table.partition_key != "",
        "it has a TTL": " TTL " in table.engine_full,
        "fsync_after_insert is off": on_local_disk and not has_fsync,
    }
    return [fault for fault, failed in checks.items() if failed]
