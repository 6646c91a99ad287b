"""The state of the system. None always means unknown, never zero."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from devstats.clickhouse.dead_letters import Group
from devstats.clickhouse.lease import Claim
from devstats.clickhouse.ledger import Entry, Gate
from devstats.clickhouse.load_errors import LoadError
from devstats.clickhouse.table_stats import Anomalies, Gap
from devstats.loader.unfilled import Unfilled


@dataclass(frozen=True, kw_only=True)
class ConsumerState:
    consumer: Literal["running", "stopped", "off", "unknown"] = "unknown"
    lag: int | None = None
    late_seconds: float | None = None
    """The age of the oldest unread record. A consumer that is off has none."""
    has_undated_record: bool = False
    """Whether a record with no timestamp, or one in the future, is waiting to be read."""
    is_held_back: bool = False
    """Whether an open transaction has held records back for longer than they may be late."""
    losses: list[str] = field(default_factory=list)
    """Records that Kafka dropped unread, which the consumer has not noticed yet."""
    has_lost_rows: bool = False


@dataclass(frozen=True, kw_only=True)
class TableState:
    rows: int | None = None
    newest: datetime | None = None
    fill_rates: dict[str, float] = field(default_factory=dict)
    """The share of stored rows that have a value, for each column that may lack one."""
    unfilled: list[Unfilled] = field(default_factory=list)


@dataclass(frozen=True)
class StreamHealth(ConsumerState, TableState):
    name: str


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
    extent: tuple[int, ...] = ()
    """For a finding that can be acknowledged: numbers of which one grows if it happens again."""
    dag: str | None = None
    """The DAG that deals with it, if triggered with `conf`."""
    conf: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return f"{self.kind} {self.subject}".strip()


@dataclass(frozen=True)
class Health:
    checked_at: datetime
    streams: list[StreamHealth]
    gate: Gate | None = None
    lease: Claim | None = None
    runs: list[Entry] = field(default_factory=list)
    dead_letters: list[Group] = field(default_factory=list)
    dead_letters_ever: dict[str, int] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    anomalies: list[Anomalies] = field(default_factory=list)
    troubles: list[LoadError] = field(default_factory=list)
    unmapped_topics: dict[str, str] = field(default_factory=dict)
    """Newer versions of a stream's topic that have records, each with its stream."""
    is_complete: bool = True
    """False if a server or a table could not be asked."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        return any(finding.needs_attention for finding in self.findings)

    def stream(self, name: str) -> StreamHealth:
        return next((state for state in self.streams if state.name == name), StreamHealth(name))


def dag_of(run_id: str) -> str | None:
    """A DAG's run is named `dag_id/run_id` in the ledger."""
    return run_id.partition("/")[0] if "/" in run_id else None


def repair_conf(*dimensions: str) -> str:
    return json.dumps({"dimensions": dimensions})
