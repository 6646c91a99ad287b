"""Creates or upgrades the schema, and applies a mapping."""

from dataclasses import dataclass

from devstats.clickhouse import catalog, ddl, fact_upgrade, mappings, migrations, table_stats
from devstats.clickhouse.catalog import Catalog, Table
from devstats.clickhouse.database import Database
from devstats.clickhouse.views import Views
from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import Mapping, key_in_file, parse
from devstats.contracts.mapping_file import Mistake
from devstats.errors import BadUsage, Fatal
from devstats.servers import Servers


@dataclass(frozen=True)
class Migration:
    applied: list[str]
    """The numbered migrations that were run, and the tables, mapping and views that changed."""
    next_commands: list[str]
    """They fill the new columns and dimensions."""


def migrate(servers: Servers, cluster: str | None = None, mapping: str | None = None) -> list[str]:
    """`mapping` is a mapping file's text. Without it, the stored mapping stays."""
    return apply(servers, cluster, mapping).applied


def apply(servers: Servers, cluster: str | None = None, mapping: str | None = None) -> Migration:
    """Does all that it can, then raises if a table needs a rebuild."""
    wanted = None if mapping is None else parse(mapping)
    servers.starting_up().clickhouse.reach()
    database = servers.clickhouse
    before = catalog.read(database)
    stored = mappings.stored(database) if "mappings" in before.tables else mappings.Stored()
    wanted, cluster = wanted or stored.mapping, cluster or stored.cluster
    before.check_engine()
    _check_cluster(before, cluster)
    _check_names(before, wanted)
    _check_changes(database, before, stored.mapping, wanted)

    dialect = ddl.Dialect.of(database, before, cluster)
    applied = _run(database, dialect, migrations.pending(database, before))
    if fact_upgrade.is_due(before, wanted.prices):
        fact_upgrade.run(database, dialect, wanted.prices)
        applied.append("the price facts' new engine")
    changes = {s.table: _table_changes(s, before.tables.get(s.table)) for s in wanted.streams}
    applied += _run(database, dialect, {table: sql for table, sql in changes.items() if sql})
    # Only now, since running consumers follow it at once and need its columns.
    if mappings.store(database, wanted, cluster):
        applied.append("the mapping")
    after = catalog.read(database)
    views = list(Views(wanted, after.tables).statements().values())
    applied += _run(database, dialect, {"the views": views} if views else {})

    _check_fit(after, wanted)
    return Migration(applied, _next_commands(before, stored.mapping, wanted))


def statements(
    database: str, cluster: str | None = None, mapping: str = ""
) -> dict[str, list[str]]:
    """The SQL that makes a new database. It needs no server."""
    wanted, dialect = parse(mapping), ddl.Dialect(database, cluster)
    scripts = {
        **migrations.statements(),
        **{stream.table: _table_changes(stream, None) for stream in wanted.streams},
        "the views": list(Views(wanted, {}).statements().values()),
    }
    worded = {name: list(map(dialect.word, script)) for name, script in scripts.items()}
    if mapping or cluster:
        worded["the mapping"] = [mappings.first_insert(database, mapping, cluster or "")]
    return worded


def _run(database: Database, dialect: ddl.Dialect, scripts: dict[str, list[str]]) -> list[str]:
    for script in scripts.values():
        for statement in script:
            database.execute(dialect.word(statement))
    return list(scripts)


def _table_changes(stream: Stream, table: Table | None) -> list[str]:
    if table is None:
        return [ddl.create_table(stream, stream.table)]
    missing = [column for name, column in stream.columns.items() if name not in table.columns]
    return [ddl.add_columns(stream, stream.table, missing)] if missing and table.is_ours else []


def _check_cluster(found: Catalog, cluster: str | None) -> None:
    if cluster and (ours := found.tables.get("schema_migrations")) and not ours.is_replicated:
        raise BadUsage(
            f"The tables of {found.database} are not replicated, and --cluster cannot convert "
            "them. Leave it out, or set DEVSTATS_DATABASE to a new database."
        )


def _check_names(found: Catalog, mapping: Mapping) -> None:
    """A stream's table can be taken over. Our other tables and views must be our own."""
    needed = [*migrations.tables(), *Views(mapping, {}).definitions()]
    if taken := [
        name for name in needed if name in found.tables and not found.tables[name].is_ours
    ]:
        name = f"`{found.database}`.{taken[0]}"
        raise Fatal(
            f"devstats needs the name {name}, and did not create what has it. "
            "Nothing was changed.\n"
            f"Run RENAME TABLE {name} TO {name}_old; or set DEVSTATS_DATABASE."
        )


def _check_changes(database: Database, found: Catalog, old: Mapping, new: Mapping) -> None:
    """Refuses what would leave stored rows and new rows at odds."""
    before = {stream.name: stream for stream in old.streams}
    for stream in new.streams:
        table, former = found.tables.get(stream.table), before.get(stream.name)
        if stream == former or not table or not table.is_ours:
            continue
        advice = f"Run `devstats rebuild {stream.name} --mapping FILE`, then migrate again."
        for column in stream.fields:
            if former and former.columns.get(column.name) == column:
                continue
            key = f"{stream.name}.columns.{key_in_file(column)}"
            if (has := table.columns.get(column.name)) not in (None, stream.sql_type(column)):
                problem = f"The table has this column as {has}, and a type cannot change in place."
                raise Mistake(key, f"{problem} {advice}")
            is_identity = column in (stream.id_column, stream.version_column)
            moved = (
                former and is_identity and not column.reads_first_as(former.columns[column.name])
            )
            if moved and table_stats.stored_rows(database, table.name):
                raise Mistake(key, f"The stored rows were keyed by another field. {advice}")


def _check_fit(found: Catalog, mapping: Mapping) -> None:
    faults = {s: found.faults(s, found.tables[s.table]) for s in mapping.streams}
    if unfit := [stream for stream in mapping.streams if faults[stream]]:
        lines = [
            f"{found.database}.{s.table} is left alone: {'; '.join(faults[s][:4])}." for s in unfit
        ]
        command = f"devstats rebuild {' '.join(stream.name for stream in unfit)}"
        raise Fatal("\n".join([*lines, f"All else is done. To take over, run `{command}`."]))


def _next_commands(found: Catalog, old: Mapping, new: Mapping) -> list[str]:
    if not found.tables:
        return ["devstats backfill"]
    changed = [
        stream
        for stream in new.streams
        if (table := found.tables.get(stream.table)) is None
        or stream not in old.streams
        or any(column.name not in table.columns for column in stream.fields)
    ]
    snapshots = " ".join(stream.name for stream in changed if not stream.kind.is_history)
    commands = [f"devstats backfill {snapshots}"] if snapshots else []
    # A backfill never rewrites a fact, and a new topic's facts arrive by themselves.
    if new.prices in changed and new.prices.fields != old.prices.fields:
        commands.append("devstats rebuild prices")
    return commands
