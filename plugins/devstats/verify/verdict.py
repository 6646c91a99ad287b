"""What verify says of one stream."""

from dataclasses import dataclass

from devstats.clickhouse.ledger import Outcome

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

    def __str__(self) -> str:
        fact = f", fact {self.fact_id}" if self.fact_id else ""
        versions = (("log", self.logged_version), ("table", self.stored_version))
        where = ", ".join(f"Version {v} in the {place}" for place, v in versions if v is not None)
        differ = f"; differs in {', '.join(self.columns)}" if self.columns else ""
        return f"{self.kind} {self.id}{fact}: {where}{differ}"


@dataclass(frozen=True)
class Verdict:
    stream: str
    read: int
    rejected: int
    """Records that give no row, because they are unreadable or the server refused them."""
    counts: dict[str, int]
    examples: list[Example]
    unread: list[str]
    warnings: list[str]
    too_many_rejected: bool
    """By the backfill's limit, less what was discarded."""
    repairable: int
    """The faults that an insert can mend."""
    rebuild_command: str | None
    """What mends the others, if there are any."""
    repaired: int = 0

    @property
    def is_clean(self) -> bool:
        return not self._faults

    @property
    def outcome(self) -> Outcome:
        if self.is_clean:
            return "matches"
        if self.rebuild_command:
            return "needs-rebuild"
        return "differs" if self.repairable or self.unread else "unreadable"

    @property
    def advice(self) -> str:
        """Only what can help."""
        steps = []
        if self.rebuild_command:
            steps.append(f"Run `{self.rebuild_command}`, then verify again.")
        elif self.repairable:
            steps.append(f"Run `devstats verify {self.stream} --repair`.")
        if self.unread:
            steps.append("Verify again once the whole log can be read.")
        if self.too_many_rejected:
            steps.append(
                f"See `devstats inspect {self.stream}` and `devstats dlq list`: correct the mapping"
                " or the table, or backfill and then discard the dead letters. Then verify again."
            )
        return " ".join(steps)

    @property
    def _faults(self) -> list[str]:
        return [
            *(f"{self.counts[kind]} {kind}" for kind in FAULTS if self.counts[kind]),
            *(f"could not read {part}" for part in self.unread),
            *([f"{self.rejected} records give no row"] if self.too_many_rejected else []),
        ]

    def __str__(self) -> str:
        return f"{self.stream}: {', '.join(self._faults) or 'matches the log'}"
