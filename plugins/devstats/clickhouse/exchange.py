"""Swaps a stream's table with its standby table.

The only statement of ours that cannot run twice.
"""

from devstats.clickhouse import catalog, ddl
from devstats.clickhouse.database import Database
from devstats.contracts.declaration import Stream
from devstats.errors import Fatal, Transient


def put_in_use(database: Database, dialect: ddl.Dialect, stream: Stream, table_id: str) -> None:
    """Returns once the table with that id has the stream's table's name."""

    def attempt() -> None:
        if catalog.table_id(database, stream.table) == table_id:
            return
        if catalog.table_id(database, stream.standby_table) != table_id:
            raise Fatal(f"Table {stream.standby_table} was dropped or replaced. Start again.")
        # An exchange whose answer is lost may have happened, so it is never sent again unseen.
        database.without_retries().execute(dialect.word(ddl.exchange(stream)))
        if catalog.table_id(database, stream.table) != table_id:
            raise Transient(f"The exchange of {stream.table} did not take effect.")

    database.budget.retry(attempt)
