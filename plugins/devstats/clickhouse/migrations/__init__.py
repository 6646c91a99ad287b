"""The numbered migrations of the bookkeeping tables: the `.sql` files here, in order.

Every statement can run twice. That is how a dropped table comes back, and why two runners or an
interrupted one do no harm. A released file is never edited. The first two also make stream tables
and views, which now derive from the mapping, so those statements are passed over.
"""

import re
from importlib.resources import files

from devstats.clickhouse.catalog import Catalog
from devstats.clickhouse.database import Database

DERIVED = re.compile(
    r"CREATE OR REPLACE VIEW|CREATE TABLE IF NOT EXISTS \$db\.(dim|fact_property)_"
)
CREATED = re.compile(r"CREATE TABLE IF NOT EXISTS \$db\.(\w+)")


def scripts() -> dict[str, str]:
    found = [file for file in files(__package__).iterdir() if file.name.endswith(".sql")]
    return dict(sorted((file.name.removesuffix(".sql"), file.read_text("utf-8")) for file in found))


def statements() -> dict[str, list[str]]:
    """Each migration's statements, for a `Dialect` to word. The last of them records it."""
    return {
        name: [
            *(sql.strip() for sql in re.split(r";$", script, flags=re.M) if _is_in_use(sql)),
            f"INSERT INTO $db.schema_migrations (Name) SETTINGS async_insert = 0 VALUES ('{name}')",
        ]
        for name, script in scripts().items()
    }


def tables() -> list[str]:
    return [name for script in statements().values() for name in CREATED.findall("".join(script))]


def pending(database: Database, catalog: Catalog) -> dict[str, list[str]]:
    """From the first migration that was not run, or whose table is gone, to the last."""
    done = []
    if "schema_migrations" in catalog.tables:
        done = database.value("SELECT groupUniqArray(Name) FROM $db.schema_migrations")
    found: dict[str, list[str]] = {}
    for name, script in statements().items():
        if (
            found
            or name not in done
            or set(CREATED.findall("".join(script))) - catalog.tables.keys()
        ):
            found[name] = script
    return found


def _is_in_use(sql: str) -> bool:
    return bool(sql.strip()) and not DERIVED.search(sql)
