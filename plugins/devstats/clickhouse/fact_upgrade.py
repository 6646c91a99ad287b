"""Carries the first release's fact table over to an engine that keeps the first of two facts.

The new table is given the old one's parts, which copies no data, before and after the two are
exchanged. Readers see every fact throughout, and each step can run again after a crash.
"""

from devstats.clickhouse import catalog, ddl
from devstats.clickhouse.catalog import OUR_COMMENT, REPLACING, SUCCESSOR_OF, Catalog, Table
from devstats.clickhouse.database import Database
from devstats.clickhouse.exchange import put_in_use
from devstats.contracts.declaration import Stream


def is_due(found: Catalog, stream: Stream) -> bool:
    table, standby = found.tables.get(stream.table), found.tables.get(stream.standby_table)
    if table is None or not stream.kind.is_history:
        return False
    return _is_of_the_first_release(table) or bool(standby and standby.uuid == table.former_id)


def run(database: Database, dialect: ddl.Dialect, stream: Stream) -> None:
    def execute(sql: str) -> None:
        database.execute(dialect.word(sql))

    def attach(source: str, target: str) -> None:
        execute(ddl.alter(target, [f"ATTACH PARTITION tuple() FROM $db.{source}"]))

    table = catalog.read(database).tables[stream.table]
    if _is_of_the_first_release(table):
        execute(ddl.add_columns(stream, stream.table, list(stream.columns.values())))
        execute(ddl.add_computed(stream))
        execute(ddl.drop_table(stream.standby_table))
        comment = f"{OUR_COMMENT} {SUCCESSOR_OF}{table.uuid}"
        execute(ddl.create_like(stream, stream.standby_table, comment))
        attach(stream.table, stream.standby_table)
        put_in_use(database, dialect, stream, str(catalog.table_id(database, stream.standby_table)))
    # What consumers stored between the first pass and the exchange.
    attach(stream.standby_table, stream.table)
    execute(ddl.drop_table(stream.standby_table))


def _is_of_the_first_release(table: Table) -> bool:
    engine = REPLACING.match(table.engine_full)
    return table.is_ours and engine is not None and not engine[1]
