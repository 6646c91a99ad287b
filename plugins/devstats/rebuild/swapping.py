"""Exchanges the two tables, and catches the incoming one up before and after."""

import time
from dataclasses import replace

from devstats.clickhouse import catalog, mappings
from devstats.clickhouse.catalog import Table
from devstats.clickhouse.dead_letters import Filter
from devstats.clickhouse.exchange import put_in_use
from devstats.clickhouse.rebuilds import Side
from devstats.clickhouse.views import Views
from devstats.contracts.mapping import Mapping, parse
from devstats.contracts.mapping_edits import with_section_of
from devstats.contracts.offsets import Marks
from devstats.errors import Fatal, Unfit
from devstats.loader.binding import Binding, bind
from devstats.loader.positions import positions
from devstats.loader.retry_letters import retry_letters
from devstats.rebuild.changes import carry_newer
from devstats.rebuild.job import Job
from devstats.runs.plan import freeze

# The exchange waits for a catch-up that is this short, since readers miss what arrives during it.
SHORT_SECONDS = 1.5
MAX_CATCH_UPS = 20


def run(job: Job) -> list[str]:
    """Returns warnings."""
    stream, outgoing, standby = job.incoming_stream, job.in_use(), job.standby()
    if standby is None or outgoing.uuid != job.state.outgoing.table_id:
        raise Fatal(f"A table of {job.name} was dropped or replaced meanwhile. Rebuild again.")
    _make_views(job, _mapping_after(job), _common_to(outgoing, standby))
    binding = _bound(job, stream.standby_table)
    if binding:
        _draw_level(job, binding)
    left = Side(outgoing.uuid, job.servers.mapping().text, _marks_in_use(job))
    job.save(phase="swapping", outgoing=left)
    if binding:
        _hand_over(job, binding, rewind=bool(outgoing.materialized_views))
    put_in_use(job.database, job.dialect, stream, job.state.incoming.table_id)
    return finish(job)


def finish(job: Job) -> list[str]:
    """All that follows the exchange. It can run any number of times."""
    mapping = _mapping_after(job)
    mappings.store(job.database, mapping)
    if binding := _bound(job, job.incoming_stream.table):
        job.catch_up(binding)
        _hand_over(job, binding, rewind=False)
    _make_views(job, mapping, job.in_use())
    if binding:
        retry_letters(binding, Filter(job.name))
    job.save(phase="done")
    stopped = f"devstats cannot write to this table, so the consumers of {job.name} have stopped"
    return [] if binding else [f"{stopped}. Start the table's former writer, or rebuild again"]


def _draw_level(job: Job, binding: Binding) -> None:
    if job.state.is_undo and _is_overtaken(job, binding):
        carry_newer(job, binding)
        job.move_to({part.topic.id: part.starts for part in freeze(binding)})
    for _ in range(MAX_CATCH_UPS):
        began = time.monotonic()
        job.catch_up(binding)
        if time.monotonic() - began < SHORT_SECONDS:
            return


def _mapping_after(job: Job) -> Mapping:
    return with_section_of(parse(job.state.incoming.mapping_text), job.name, job.servers.mapping())


def _bound(job: Job, table: str) -> Binding | None:
    """None for a table that was taken over, and is now given back."""
    try:
        return bind(job.servers, job.incoming_stream, table=table)
    except Unfit:
        if job.state.is_undo:
            return None
        raise


def _marks_in_use(job: Job) -> dict[str, Marks]:
    """How far the table in use is loaded."""
    try:
        binding = bind(job.servers, job.servers.mapping().named(job.name))
    except Unfit:
        return {}
    return {topic.id: positions(binding, topic).live for topic in binding.topics}


def _hand_over(job: Job, binding: Binding, *, rewind: bool) -> None:
    """Commits the table's marks to the replay group, where a live consumer looks for its start.

    A materialized view sees only inserts into the table in use. With `rewind`, what it has not
    seen is loaded again after the exchange.
    """
    for topic in binding.topics:
        marks = job.state.incoming.marks.get(topic.id, {})
        if rewind and (seen := job.state.outgoing.marks.get(topic.id)):
            behind = {
                p: m
                for p, m in seen.items()
                if p in marks and marks[p].since <= m.offset < marks[p].offset
            }
            marks = marks | {
                p: replace(marks[p], offset=m.offset, last=m.last) for p, m in behind.items()
            }
            job.move_to({topic.id: marks})
        binding.commit_replay(topic, marks)


def _is_overtaken(job: Job, binding: Binding) -> bool:
    """Whether the former table stood still for longer than the log is kept."""
    for part in freeze(binding):
        reached = {
            p: mark.offset for p, mark in job.state.incoming.marks.get(part.topic.id, {}).items()
        }
        if any(offset > reached.get(p, 0) for p, offset in part.start_offsets.items()):
            return True
    return False


def _common_to(in_use: Table, standby: Table) -> Table:
    """A table such that views made for it work on either of the two."""
    columns = {
        name: sql_type if standby.columns[name] == sql_type else "of either type"
        for name, sql_type in in_use.columns.items()
        if name in standby.columns
    }
    both_collapse = in_use.collapses_rows and standby.collapses_rows
    return replace(in_use, columns=columns, engine_full=in_use.engine_full if both_collapse else "")


def _make_views(job: Job, mapping: Mapping, table: Table) -> None:
    tables = catalog.read(job.database).tables | {table.name: table}
    for statement in Views(mapping, tables).statements().values():
        job.execute(statement)
