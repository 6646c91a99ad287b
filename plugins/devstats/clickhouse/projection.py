"""Reads any table as if it had a stream's columns: for tables that devstats did not create."""

from collections.abc import Iterable

from devstats.clickhouse.catalog import ZERO_UUID, Table
from devstats.clickhouse.database import quoted
from devstats.clickhouse.ddl import DEFAULTS
from devstats.contracts.declaration import Column, Stream
from devstats.contracts.names import fold


def projection(stream: Stream, table: Table, columns: Iterable[Column], final: bool = True) -> str:
    """A subquery with those columns. One that the table lacks is NULL, or else its type's zero."""
    selected = ", ".join(f"{_expression(stream, table, c)} AS {quoted(c.name)}" for c in columns)
    collapsed = " FINAL" if final and table.collapses_rows else ""
    return f"(SELECT {selected} FROM $db.{table.name} AS source{collapsed})"


def source_name(table: Table, column: Column) -> str | None:
    """The table's column that holds the stream's. Another's table may name it as a record would."""
    if column.name in table.columns or table.is_ours:
        return column.name if column.name in table.columns else None
    by_folded = {fold(name): name for name in table.columns}
    names = (column.name, *("".join(path) for path in column.paths))
    return next((by_folded[fold(name)] for name in names if fold(name) in by_folded), None)


def _expression(stream: Stream, table: Table, column: Column) -> str:
    sql_type = column.type.sql_type.replace("'", r"\'")
    zero = f"CAST({DEFAULTS[column.name]}, '{sql_type}')" if column.name in DEFAULTS else None
    zero = zero or f"defaultValueOfTypeName('{sql_type}')"
    if (name := source_name(table, column)) is None:
        return f"CAST(NULL, 'Nullable({sql_type})')" if stream.is_nullable(column) else zero
    value = f"source.{quoted(name)}"
    if table.columns[name] == stream.sql_type(column):
        return value
    # Through text, so that a float keeps the digits that it shows.
    value = value if column.type.family == "time" else f"toString({value})"
    value = f"accurateCastOrNull({value}, '{sql_type}')"
    if not stream.is_nullable(column):
        return f"ifNull({value}, {zero})"
    return f"nullIf({value}, toUUID('{ZERO_UUID}'))" if column.type.family == "guid" else value
