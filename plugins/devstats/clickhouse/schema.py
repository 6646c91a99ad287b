"""Whether a table is one that the promise holds for."""

import re

import msgspec

from devstats.clickhouse.database import Database
from devstats.contracts.streams import PRICES, Stream
from devstats.errors import Fatal, LogChanged, Missing

OUR_COMMENT = "devstats"
REPLACING = re.compile(r"(?:Replicated|Shared)?ReplacingMergeTree(?:\((?:'[^']*',? ?)*([^)]*)\))?")


class Table(msgspec.Struct):
    name: str
    uuid: str
    comment: str
    engine_full: str
    sorting_key: str
    partition_key: str


class _Column(msgspec.Struct):
    name: str
    type: str


def tables(database: Database, names: list[str]) -> dict[str, Table]:
    found = database.select(
        Table,
        """SELECT name, uuid, comment, engine_full, sorting_key, partition_key FROM system.tables
           WHERE database = {database:String} AND name IN {names:Array(String)}""",
        database=database.name,
        names=names,
    )
    return {table.name: table for table in found}


def checked_table_id(database: Database, stream: Stream) -> str:
    """The id of the stream's table, if it is fit to be written."""
    table = tables(database, [stream.table]).get(stream.table)
    if table is None:
        raise Missing(
            f"ClickHouse has no table {database.name}.{stream.table}. "
            "Run `devstats migrate`, or check DEVSTATS_DATABASE."
        )
    if faults := differences(database, stream, table):
        raise Fatal(
            f"Table {database.name}.{stream.table} would break the guarantee: {'; '.join(faults)}."
            "\nRun `devstats migrate`: it upgrades the table, or says how to move over."
        )
    return table.uuid


def check_same_table(database: Database, stream: Stream, table_id: str) -> None:
    table = tables(database, [stream.table]).get(stream.table)
    if table is None or table.uuid != table_id:
        raise LogChanged(
            f"Table {database.name}.{stream.table} was dropped or replaced while it was written. "
            "Start a new run."
        )


def differences(database: Database, stream: Stream, table: Table) -> list[str]:
    columns = database.select(
        _Column,
        "SELECT name, type FROM system.columns WHERE database = {db:String} AND table = {t:String}",
        db=database.name,
        t=table.name,
    )
    types = {c.name: re.sub(r"^LowCardinality\((.*)\)$", r"\1", c.type) for c in columns}
    return engine_faults(stream, table) + [
        f"column {name} is {types.get(name, 'missing')}, not {wanted}"
        for name, wanted in stream.columns.items()
        if types.get(name) != wanted
    ]


def engine_faults(stream: Stream, table: Table) -> list[str]:
    guard = "" if stream is PRICES else stream.version_column
    key = ", ".join(stream.key)
    engine = REPLACING.match(table.engine_full)
    on_local_disk = not table.engine_full.startswith("Shared")
    checks = {
        f"the engine is not ReplacingMergeTree({guard})": not engine or (engine[1] or "") != guard,
        f"it is ordered by ({table.sorting_key}), not ({key})": table.sorting_key != key,
        "it is partitioned, and rows collapse only inside a partition": table.partition_key != "",
        "it has a TTL": " TTL " in table.engine_full,
        "fsync_after_insert is off": on_local_disk
        and not re.search(r"fsync_after_insert = '?(1|true)", table.engine_full),
    }
    return [fault for fault, failed in checks.items() if failed]
