"""The ledger, `backfill_runs`, and the gate that is read from it."""

from dataclasses import asdict, fields
from datetime import datetime
from typing import Literal

import msgspec
from pydantic.alias_generators import to_pascal

from devstats.clickhouse.database import Database
from devstats.contracts.counts import Counts

# By name, so that a dimension added later cannot close a gate that is open.
GATING = ("Developer", "Project", "Building", "LayoutGroup", "Layout", "PropertyObject")

Outcome = Literal["started", "replayed", "confirmed", "failed", "stopped"]


class Entry(msgspec.Struct):
    """Where one dimension of one run stands. Counts and seconds add up over its tries."""

    run_id: str
    correlation_id: str
    dimension: str
    outcome: Outcome
    start_offsets: dict[int, int] = {}
    end_offsets: dict[int, int] = {}
    from_log_start: bool = False
    read: int = 0
    written: int = 0
    superseded: int = 0
    rejected: int = 0
    tombstones: int = 0
    nulled: int = 0
    insert_errors: int = 0
    seconds: float = 0
    warnings: list[str] = []
    error: str = ""
    recorded_at: datetime | None = None

    @property
    def counts(self) -> Counts:
        return Counts(**{count.name: getattr(self, count.name) for count in fields(Counts)})

    def plus(self, counts: Counts, seconds: float) -> "Entry":
        total = asdict(self.counts + counts)
        return msgspec.structs.replace(self, **total, seconds=round(self.seconds + seconds, 3))


def record(database: Database, entry: Entry) -> None:
    row = {to_pascal(name): value for name, value in msgspec.structs.asdict(entry).items()}
    del row["RecordedAt"]
    database.insert("backfill_runs", [row])


def of_run(database: Database, run_id: str) -> dict[str, Entry]:
    entries = _latest(database, "RunId = {run:String}", "Dimension", run=run_id)
    return {entry.dimension: entry for entry in entries}


def recent(database: Database) -> list[Entry]:
    """The newest entries of the last five runs, and each dimension's newest of all."""
    last_runs = """SELECT RunId FROM $db.backfill_runs
                   GROUP BY RunId ORDER BY max(RecordedAt) DESC LIMIT 5"""
    last_of_each = """SELECT Dimension, argMax(RunId, RecordedAt) FROM $db.backfill_runs
                      GROUP BY Dimension"""
    condition = f"RunId IN ({last_runs}) OR (Dimension, RunId) IN ({last_of_each})"
    return _latest(database, condition, "RunId, Dimension")


class Gate(msgspec.Struct):
    unconfirmed: list[str]
    warnings: list[str]

    @property
    def is_open(self) -> bool:
        return not self.unconfirmed

    def __str__(self) -> str:
        if self.is_open:
            return "The gate is open."
        return (
            f"The gate is closed: {', '.join(self.unconfirmed)} "
            "had no confirmed backfill from the start of the log."
        )


def gate(database: Database) -> Gate:
    proofs = _latest(database, "Outcome = 'confirmed' AND FromLogStart", "Dimension")
    confirmed = {entry.dimension for entry in proofs}
    return Gate(
        unconfirmed=[name for name in GATING if name not in confirmed],
        warnings=[
            f"{entry.dimension}: {warning}"
            for entry in reversed(proofs)
            if entry.dimension in GATING
            for warning in entry.warnings
        ],
    )


def _latest(database: Database, condition: str, per: str, **values: object) -> list[Entry]:
    sql = f"""SELECT * FROM $db.backfill_runs WHERE {condition}
              ORDER BY RecordedAt DESC LIMIT 1 BY {per}"""
    return database.select(Entry, sql, **values)
