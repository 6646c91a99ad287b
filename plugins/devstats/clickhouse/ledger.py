"""The ledger, `backfill_runs`: what each run did to each stream. The gate is read from it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, Self

from pydantic.alias_generators import to_pascal

from devstats.clickhouse.database import Database
from devstats.contracts.counts import COUNT_NAMES, Counts
from devstats.contracts.streams import DIMENSIONS

# The built-in dimensions only, so that one added later cannot close a gate that is open.
GATING = tuple(stream.name for stream in DIMENSIONS)
WHOLE_RUN = ""
"""The `dimension` of an entry that Airflow made for a run that failed as a whole."""

Job = Literal["backfill", "verify", "rebuild"]
# The second line is verify's. The third is a rebuild's, which is `confirmed` once it has swapped.
Outcome = Literal[
    "started", "replayed", "confirmed", "failed", "stopped",
    "matches", "differs", "needs-rebuild", "unreadable",
    "compared", "undone",
]  # fmt: skip


@dataclass(frozen=True)
class Entry(Counts):
    """Where one stream of one run stands. Counts and seconds add up over its tries."""

    run_id: str
    correlation_id: str
    dimension: str
    outcome: Outcome
    job: Job = "backfill"
    start_offsets: dict[int, int] = field(default_factory=dict)
    end_offsets: dict[int, int] = field(default_factory=dict)
    from_log_start: bool = False
    seconds: float = 0
    warnings: list[str] = field(default_factory=list)
    error: str = ""
    recorded_at: datetime | None = None

    @property
    def counts(self) -> Counts:
        return Counts(**{name: getattr(self, name) for name in COUNT_NAMES})

    def plus(self, counts: Counts, seconds: float = 0) -> Self:
        return replace(self, **vars(self + counts), seconds=round(self.seconds + seconds, 3))


@dataclass(frozen=True)
class Gate:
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


def record(database: Database, entry: Entry) -> None:
    row = {to_pascal(name): value for name, value in vars(entry).items() if name != "recorded_at"}
    database.insert_row("backfill_runs", row)


def of_run(database: Database, run_id: str) -> dict[str, Entry]:
    entries = _latest(database, "RunId = {run:String}", "Dimension", run=run_id)
    return {entry.dimension: entry for entry in entries}


def recent(database: Database) -> list[Entry]:
    """Newest first: the entries of the last five runs, and each stream's last of each job."""
    last_runs = """SELECT RunId FROM $db.backfill_runs
                   GROUP BY RunId ORDER BY max(RecordedAt) DESC LIMIT 5"""
    last_of_each = """SELECT Dimension, argMax(RunId, RecordedAt) FROM $db.backfill_runs
                      GROUP BY Dimension, Job, Outcome = 'confirmed' AND FromLogStart,
                               Job = 'verify' AND Outcome IN ('failed', 'stopped')"""
    condition = f"RunId IN ({last_runs}) OR (Dimension, RunId) IN ({last_of_each})"
    return _latest(database, condition, "RunId, Dimension")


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
