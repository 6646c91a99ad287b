"""A *run* holds the lease, and keeps its streams' entries in the ledger."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from devstats.clickhouse import ledger
from devstats.clickhouse.lease import Lease
from devstats.clickhouse.ledger import Entry, Job
from devstats.contracts.counts import Counts
from devstats.errors import BadUsage, DevstatsError, Stopped
from devstats.runtime.logs import correlated
from devstats.servers import Servers

MAX_CORRELATION_ID = 500


@dataclass(frozen=True)
class Run:
    servers: Servers
    job: Job
    id: str
    correlation_id: str
    lease: Lease
    entries: dict[str, Entry]

    def entry(self, stream: str) -> Entry:
        fresh = Entry(self.id, self.correlation_id, stream, "started", self.job)
        return self.entries.setdefault(stream, fresh)

    def count(self, stream: str, counts: Counts, seconds: float = 0) -> None:
        self.entries[stream] = self.entry(stream).plus(counts, seconds)

    @contextmanager
    def step(self, stream: str) -> Iterator[dict[str, Any]]:
        """Records the changes that the step puts in the dict, or else why it failed."""
        began, changes = time.monotonic(), dict[str, Any]()
        try:
            try:
                yield changes
            finally:
                self.count(stream, Counts(), time.monotonic() - began)
            if changes:
                entry = replace(self.entry(stream), error="", **changes)
                ledger.record(self.servers.clickhouse, entry)
                self.entries[stream] = entry
        except DevstatsError as error:
            outcome: ledger.Outcome = "stopped" if isinstance(error, Stopped) else "failed"
            self.entries[stream] = replace(self.entry(stream), outcome=outcome, error=str(error))
            # The cause may be the very server that keeps the ledger.
            with suppress(DevstatsError):
                ledger.record(self.servers.clickhouse.without_retries(), self.entries[stream])
            raise


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"


@contextmanager
def open_run(
    servers: Servers,
    run_id: str | None = None,
    correlation_id: str | None = None,
    wait_seconds: float = 0,
    job: Job = "backfill",
) -> Iterator[Run]:
    """Holds the lease. Processes that give the same `run_id` share it, and one ledger history."""
    run_id = run_id or new_run_id()
    correlation_id = (correlation_id or "").strip() or run_id
    if len(correlation_id) > MAX_CORRELATION_ID or not correlation_id.isprintable():
        raise BadUsage(f"A correlation id is one line of at most {MAX_CORRELATION_ID} characters.")
    with correlated(correlation_id):
        servers.reach()
        with Lease(servers.clickhouse, run_id, wait_seconds) as lease:
            entries = ledger.of_run(servers.clickhouse, run_id)
            yield Run(servers, job, run_id, correlation_id, lease, entries)
