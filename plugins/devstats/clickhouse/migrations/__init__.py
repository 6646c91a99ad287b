"""Versioned migrations: the `.sql` files beside this one, in the order of their names.

Every statement can run twice. That is how a dropped table comes back, and how two runners or
an interrupted one do no harm.
"""

import re
from collections.abc import Container
from importlib.resources import files
from string import Template

from devstats.clickhouse import schema
from devstats.clickhouse.database import Database
from devstats.contracts.streams import STREAMS
from devstats.errors import BadUsage, Fatal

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
CREATED = re.compile(r"CREATE (?:TABLE IF NOT EXISTS|OR REPLACE VIEW) \$db\.(\w+)")


def scripts() -> dict[str, str]:
    found = [file for file in files(__package__).iterdir() if file.name.endswith(".sql")]
    return dict(sorted((file.name.removesuffix(".sql"), file.read_text("utf-8")) for file in found))


def statements(
    database: str, cluster: str | None = None, known_settings: Container[str] = ()
) -> dict[str, list[str]]:
    """Each migration's statements; the last of them records it."""
    if cluster is not None and not re.fullmatch(r"[\w{}.-]+", cluster):
        raise BadUsage(f"{cluster!r} is not a cluster's name or macro.")

    def settings(tuning: dict[str, int]) -> str:
        known = [f"{name} = {value}" for name, value in tuning.items() if name in known_settings]
        return ", ".join([DURABLE, *known])

    words = {
        "db": f"`{database}`",
        "on_cluster": f"ON CLUSTER '{cluster}'" if cluster else "",
        "replicated": "Replicated" if cluster else "",
        "durable": settings(TUNING),
        "durable_bulk": settings(TUNING | BULK_TUNING),
        "ours": f"COMMENT '{schema.OUR_COMMENT}'",
    }
    return {
        name: [
            *filter(
                None, map(str.strip, re.split(r";$", Template(sql).substitute(words), flags=re.M))
            ),
            f"INSERT INTO `{database}`.schema_migrations (Name) VALUES ('{name}')",
        ]
        for name, sql in scripts().items()
    }


def apply(database: Database, cluster: str | None = None) -> list[str]:
    """Brings the schema up to date, and returns the migrations that it ran."""
    expected = sorted({name for sql in scripts().values() for name in CREATED.findall(sql)})
    existing = schema.tables(database, expected)
    _refuse(database, [t for t in existing.values() if t.comment != schema.OUR_COMMENT])
    done = _applied(database) if len(existing) == len(expected) else set()
    pending = {
        name: script
        for name, script in statements(database.name, cluster, _known_settings(database)).items()
        if name not in done
    }
    for script in pending.values():
        for statement in script:
            database.execute(statement)
    ours = schema.tables(database, [stream.table for stream in STREAMS])
    _refuse(database, [table for table in ours.values() if _differences(database, table)])
    return list(pending)


def _applied(database: Database) -> set[str]:
    rows = database.select(dict, "SELECT Name FROM $db.schema_migrations")
    return {row["Name"] for row in rows}


def _known_settings(database: Database) -> set[str]:
    rows = database.select(dict, "SELECT name FROM system.merge_tree_settings")
    return {row["name"] for row in rows}


def _differences(database: Database, table: schema.Table) -> list[str]:
    streams = [stream for stream in STREAMS if stream.table == table.name]
    return [fault for stream in streams for fault in schema.differences(database, stream, table)]


def _refuse(database: Database, tables: list[schema.Table]) -> None:
    lines = []
    for table in tables:
        name = f"`{database.name}`.{table.name}"
        foreign = [] if table.comment == schema.OUR_COMMENT else ["devstats did not create it"]
        lines += [
            f"{name} is left alone: {'; '.join(foreign + _differences(database, table))}.",
            f"To move over: RENAME TABLE {name} TO {name}_old; then migrate again, and backfill.",
        ]
    if lines:
        raise Fatal("\n".join(lines))
