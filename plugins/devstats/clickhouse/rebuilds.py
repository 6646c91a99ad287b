"""The table `rebuilds`: where each stream's last rebuild stands, for a resume or an undo."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from devstats.clickhouse.database import Database
from devstats.contracts.offsets import Marks


@dataclass(frozen=True)
class Side:
    """One of the two tables. A group holds one commit a partition, so its marks are kept here."""

    table_id: str
    mapping_text: str
    marks: dict[str, Marks] = field(default_factory=dict)
    """By topic id."""


@dataclass(frozen=True)
class State:
    """Stored data: fields may be added, with a default, and never changed."""

    phase: Literal["filling", "swapping", "done"]
    incoming: Side
    outgoing: Side
    is_undo: bool = False
    carried_all: bool | None = None
    """None until rows are carried over. False if that was done under `--drop-unlogged`."""
    read: int = 0
    rejected: int = 0
    step: int = 0
    together: list[str] = field(default_factory=list)
    """All the streams of a command that names several. Emptied once it has finished them all, so
    that a repeat after a failure can skip those that it has swapped."""


def read(database: Database, stream: str) -> State | None:
    sql = "SELECT State FROM $db.rebuilds WHERE Stream = {stream:String} ORDER BY Step DESC LIMIT 1"
    text = database.value(sql, stream=stream)
    return None if text is None else msgspec.json.decode(text, type=State)


def write(database: Database, stream: str, state: State) -> None:
    row = {"Stream": stream, "Step": state.step, "State": msgspec.json.encode(state).decode()}
    database.insert_row("rebuilds", row)
