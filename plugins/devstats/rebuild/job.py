"""One stream's rebuild: its stored state, and the loading of the incoming table."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from devstats.clickhouse import catalog, ddl, mappings, rebuilds
from devstats.clickhouse.catalog import Table
from devstats.clickhouse.rebuilds import Side, State
from devstats.contracts import offsets
from devstats.contracts.counts import Counts
from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import parse
from devstats.contracts.offsets import Marks
from devstats.errors import Missing
from devstats.loader.binding import Binding
from devstats.runs.plan import Range, freeze
from devstats.runs.replay import replay_range
from devstats.runs.run import Run

NO_TABLE = Side("", "")


class Job:
    def __init__(self, run: Run, name: str) -> None:
        self.run, self.name = run, name
        self.servers, self.database = run.servers, run.servers.clickhouse
        self.state = rebuilds.read(self.database, name) or State("done", NO_TABLE, NO_TABLE)
        self._stream = self.servers.mapping().named(name)

    @property
    def incoming_stream(self) -> Stream:
        return parse(self.state.incoming.mapping_text).named(self.name)

    @property
    def is_half_swapped(self) -> bool:
        return self.state.phase == "swapping" and self.in_use().uuid == self.state.incoming.table_id

    @property
    def is_being_undone(self) -> bool:
        state, standby = self.state, self.standby()
        has_its_table = standby is not None and standby.uuid == state.incoming.table_id
        return state.is_undo and state.phase != "done" and has_its_table

    @property
    def is_undone(self) -> bool:
        return self.state.phase == "done" and self.state.is_undo

    @cached_property
    def dialect(self) -> ddl.Dialect:
        cluster = mappings.stored(self.database).cluster
        return ddl.Dialect.of(self.database, catalog.read(self.database), cluster)

    def in_use(self) -> Table:
        if (table := catalog.read(self.database).tables.get(self._stream.table)) is None:
            raise Missing(
                f"There is no table {self._stream.table} to rebuild. Run `devstats migrate`."
            )
        return table

    def standby(self) -> Table | None:
        return catalog.read(self.database).tables.get(self._stream.standby_table)

    def execute(self, sql: str) -> None:
        self.run.lease.ensure()
        self.database.execute(self.dialect.word(sql))

    def save(self, **changes: Any) -> None:
        self.run.lease.ensure()
        self.state = replace(self.state, step=self.state.step + 1, **changes)
        rebuilds.write(self.database, self.name, self.state)

    def begin(self, incoming: Side, outgoing: Side, is_undo: bool = False) -> None:
        self.state = State("filling", incoming, outgoing, is_undo, step=self.state.step)
        self.save()

    def move_to(self, marks: dict[str, Marks], **changes: Any) -> None:
        """Records how far the incoming table is loaded, by topic id."""
        self.save(
            incoming=replace(self.state.incoming, marks=self.state.incoming.marks | marks),
            **changes,
        )

    def catch_up(self, binding: Binding) -> list[Range]:
        """Loads the incoming table up to the log's present end."""
        ranges = freeze(binding)
        for part in ranges:
            self._catch_up(binding, part)
        return ranges

    def _catch_up(self, binding: Binding, part: Range) -> None:
        marks = part.starts | offsets.within(
            self.state.incoming.marks.get(part.topic.id, {}), part.log
        )

        def keep(reached: Marks, counts: Counts) -> None:
            marks.update(reached)
            read, rejected = self.state.read + counts.read, self.state.rejected + counts.rejected
            self.move_to({part.topic.id: dict(marks)}, read=read, rejected=rejected)
            self.run.count(self.name, counts)

        if offsets.lag(marks, part.checkpoint):
            replay_range(binding, part, marks, keep)
