"""What verify says of one stream."""

from dataclasses import dataclass, field

from devstats.clickhouse.comparison import Difference
from devstats.contracts.streams import PRICES, Stream

FAULTS = ("missing", "stale", "damaged", "invented")
NO_FAULTS = ("equal", "later", "unlogged", "conflict")
MAX_EXAMPLES = 10


@dataclass(frozen=True)
class Example:
    kind: str
    id: str
    fact_id: str | None
    logged_version: int | None
    stored_version: int | None
    columns: list[str]
    statement: str | None
    """For what a repair cannot mend: run this, then repair."""

    def __str__(self) -> str:
        fact = f", fact {self.fact_id}" if self.fact_id else ""
        versions = (("log", self.logged_version), ("table", self.stored_version))
        where = ", ".join(f"Version {v} in the {place}" for place, v in versions if v is not None)
        differ = f"; differs in {', '.join(self.columns)}" if self.columns else ""
        return f"{self.kind} {self.id}{fact}: {where}{differ}"


@dataclass
class Verdict:
    stream: str
    read: int = 0
    rejected: int = 0
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FAULTS + NO_FAULTS, 0))
    examples: list[Example] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    repaired: int = 0
    too_many_rejected: bool = False
    """By the backfill's limit, less what was discarded."""

    @property
    def is_clean(self) -> bool:
        return not self._faults

    @property
    def _faults(self) -> list[str]:
        return [
            *(f"{self.counts[kind]} {kind}" for kind in FAULTS if self.counts[kind]),
            *(f"could not read {part}" for part in self.unread),
            *([f"{self.rejected} records are unreadable"] if self.too_many_rejected else []),
        ]

    def __str__(self) -> str:
        return f"{self.stream}: {', '.join(self._faults) or 'matches the log'}"


def is_repairable(stream: Stream, kind: str) -> bool:
    """A repair only inserts. That cannot lower a Version, and must not replace a fact."""
    return kind == "missing" or (kind in ("stale", "damaged") and stream is not PRICES)


def example(database: str, stream: Stream, kind: str, found: Difference) -> Example:
    lead, fact_id = found.key[:36], found.key[36:72] or None
    statement = None
    if kind in FAULTS and not is_repairable(stream, kind):
        logged, stored = found.logged_version, found.stored_version
        rows = f"{stream.key[0]} = '{lead}' AND " + (
            f"Version = {stored} AND FactId = '{fact_id}'"
            if fact_id
            else f"SourceVersion > {logged} AND SourceVersion <= {stored}"
        )
        statement = f"DELETE FROM `{database}`.{stream.table} WHERE {rows}"
    columns = found.columns if kind == "damaged" else []
    return Example(
        kind, lead, fact_id, found.logged_version, found.stored_version, columns, statement
    )
