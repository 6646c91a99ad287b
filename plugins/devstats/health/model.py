"""The state of the system. None always means unknown, never zero."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from devstats.clickhouse.census import Gap
from devstats.clickhouse.dead_letters import Group
from devstats.clickhouse.lease import Claim
from devstats.clickhouse.ledger import Entry, Gate
from devstats.clickhouse.troubles import Trouble


@dataclass
class StreamHealth:
    name: str
    rows: int | None = None
    newest: datetime | None = None
    consumer: Literal["running", "stopped", "off", "unknown"] = "unknown"
    lag: int | None = None
    late_seconds: float | None = None
    """The age of the oldest unread record. A consumer that is off has none."""
    overtaken_by: int = 0
    """Unread offsets that retention has removed, and that the consumer has yet to miss."""


@dataclass(frozen=True)
class Finding:
    kind: str
    """Also its heading in the runbook."""
    problem: str
    action: str
    subject: str = ""
    items: tuple[str, ...] = ("",)
    """What it is about. An item not seen before can make an old finding news again."""
    grace_seconds: float = 0
    """How long the watchdog must see an item before it alerts."""
    needs_attention: bool = True

    @property
    def key(self) -> str:
        return f"{self.kind} {self.subject}".strip()

    @property
    def is_of_a_dag_run(self) -> bool:
        return self.kind == "run-failed" and is_dag_run(self.subject)


@dataclass
class Health:
    checked_at: datetime
    streams: list[StreamHealth]
    gate: Gate | None = None
    lease: Claim | None = None
    runs: list[Entry] = field(default_factory=list)
    dead_letters: list[Group] = field(default_factory=list)
    dead_letters_ever: dict[str, int] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)
    is_complete: bool = True
    """False if a server or a table could not be asked."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        return any(finding.needs_attention for finding in self.findings)


def is_dag_run(run_id: str) -> bool:
    return run_id.startswith("dimension_backfill/")


def repair_conf(*dimensions: str) -> str:
    return json.dumps({"dimensions": dimensions})
