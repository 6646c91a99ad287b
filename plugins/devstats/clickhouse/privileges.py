"""Whether the user may do what a loader does."""

from contextlib import suppress

from devstats.clickhouse.database import Database
from devstats.errors import Missing


def check(database: Database) -> None:
    """Raises with the server's own word on a grant that is lacking. It writes no row."""
    with suppress(Missing):
        database.value("SELECT count() FROM $db.schema_migrations")
    with suppress(Missing):
        database.execute("INSERT INTO $db.troubles (Kind) SELECT '' WHERE 0")
