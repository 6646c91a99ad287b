"""Makes the standby table, or takes up the one that is there, and fills it from the log."""

import re

from devstats.clickhouse import catalog, ddl
from devstats.clickhouse.catalog import Table
from devstats.clickhouse.projection import source_name
from devstats.clickhouse.rebuilds import Side
from devstats.contracts.declaration import REMOVED_COLUMN, Stream
from devstats.contracts.mapping import Mapping
from devstats.errors import Fatal
from devstats.loader import positions
from devstats.loader.binding import Binding, bind
from devstats.rebuild.job import NO_TABLE, Job
from devstats.runs import confirmation
from devstats.runtime.logs import log

# The mapping's type for a column of ClickHouse's, by how that type's name begins.
TYPES = {"UUID": "guid", "Bool": "bool", "U?Int": "int", "Decimal|Float": "decimal", "Date": "time"}


def check_columns(job: Job, stream: Stream, *, refuse: bool) -> list[str]:
    """A column that the mapping lacks would be lost in the swap."""
    table = job.in_use()
    if source_name(table, stream.id_column) is None:
        raise Fatal(
            f"Table {table.name} has no column {stream.id_column.name}. Rename its id column."
        )
    kept = {REMOVED_COLUMN, *(source_name(table, column) for column in stream.columns.values())}
    if not (lost := [name for name in table.columns if name not in kept]):
        return []
    if not refuse:
        return [f"the mapping lacks {', '.join(lost)}, which will stop the swap"]
    lines = [f'{name} = {{ type = "{_type(table.columns[name])}" }}' for name in lost]
    raise Fatal(
        "\n".join(
            [
                f"Table {table.name} has columns that the mapping lacks, so nothing was swapped. "
                "Drop them, or add this to the mapping file and pass it as --mapping:",
                f"[{stream.name}.columns]",
                *lines,
            ]
        )
    )


def prepare(job: Job, mapping: Mapping, drop_unlogged: bool) -> Binding:
    stream, in_use, standby = mapping.named(job.name), job.in_use(), job.standby()
    if standby and _can_resume(job, stream, in_use, standby, drop_unlogged):
        log.info("%s: going on from %s", job.name, standby.name)
        return bind(job.servers, stream, table=standby.name)
    if job.is_being_undone:
        raise Fatal(
            f"An undo of {job.name} is unfinished, and a rebuild would drop the table that it is "
            f"bringing back. Run `devstats rebuild {job.name} --undo`, "
            f"or else drop {stream.standby_table} yourself."
        )
    sides = (job.state.incoming.table_id, job.state.outgoing.table_id)
    if standby and not standby.is_ours and standby.uuid not in sides:
        raise Fatal(
            f"devstats needs the name {standby.name}, and did not create that table. Rename it."
        )
    # The former table is dropped only once it is known that the topics are there.
    for name in job.servers.settings.topics(stream):
        job.servers.kafka.topic(name)
    job.execute(ddl.drop_table(stream.standby_table))
    for statement in _statements(stream, in_use):
        job.execute(statement)
    binding = bind(job.servers, stream, table=stream.standby_table)
    for topic in binding.topics:
        positions.check_owner(binding, topic)
    job.begin(Side(binding.table.uuid, mapping.text), Side(in_use.uuid, ""))
    return binding


def fill(job: Job, binding: Binding) -> list[str]:
    """Returns warnings. Raises unless the table would pass a backfill's confirmation."""
    ranges = job.catch_up(binding)
    if confirmation.has_too_many(binding, ranges, job.state.rejected, job.state.read):
        job.save(phase="done", incoming=NO_TABLE, outgoing=NO_TABLE)
        raise Fatal(
            f"{job.state.rejected} of {job.state.read} records gave no row, so nothing was "
            f"swapped.\nSee `devstats dlq list` and `devstats inspect {job.name}`. "
            "Fix the cause, or discard them, then rebuild again."
        )
    warnings = [warning for part in ranges for warning in part.warnings]
    return warnings + confirmation.check_columns(binding)


def reverse(job: Job) -> None:
    """Makes the former table the incoming one."""
    state, standby = job.state, job.standby()
    if job.is_being_undone:
        return
    tables = (job.in_use().uuid, standby.uuid if standby else None)
    if state.phase != "done" or tables != (state.incoming.table_id, state.outgoing.table_id):
        raise Fatal(f"There is no swap of {job.name} to undo, or its former table is gone.")
    job.begin(state.outgoing, state.incoming, is_undo=True)


def _can_resume(
    job: Job, stream: Stream, in_use: Table, standby: Table, drop_unlogged: bool
) -> bool:
    state = job.state
    is_the_same_work = (
        state.phase != "done"
        and not state.is_undo
        and (state.incoming.table_id, state.outgoing.table_id) == (standby.uuid, in_use.uuid)
        and job.incoming_stream == stream
        and state.carried_all in (None, not drop_unlogged)
    )
    if not is_the_same_work:
        return False
    binding = bind(job.servers, stream, table=standby.name)
    marks = [mark for of_topic in state.incoming.marks.values() for mark in of_topic.values()]
    has_the_same_topics = state.incoming.marks.keys() <= {topic.id for topic in binding.topics}
    return has_the_same_topics and binding.has_rows({m.witness for m in marks if m.witness})


def _statements(stream: Stream, in_use: Table) -> list[str]:
    name = stream.standby_table
    if not in_use.is_ours or catalog.engine_faults(stream, in_use):
        return [ddl.create_table(stream, name, in_use.computed)]
    differing = [
        c for c in stream.columns.values() if in_use.columns.get(c.name) != stream.sql_type(c)
    ]
    statements = [ddl.create_like(stream, name)]
    if differing:
        statements += [ddl.drop_columns(name, differing), ddl.add_columns(stream, name, differing)]
    return statements


def _type(sql_type: str) -> str:
    plain = sql_type.removeprefix("Nullable(")
    return next((name for start, name in TYPES.items() if re.match(start, plain)), "text")
