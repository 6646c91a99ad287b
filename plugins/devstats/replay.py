"""The steps of one dimension under the lease: reset, replay, confirm."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from devstats import proof
from devstats.clickhouse import ledger
from devstats.clickhouse.lease import Lease
from devstats.clickhouse.ledger import Entry
from devstats.contracts import offsets
from devstats.contracts.counts import Counts, Progress
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Marks
from devstats.contracts.start import Start
from devstats.contracts.streams import Stream
from devstats.errors import BadUsage, DevstatsError, Stopped
from devstats.kafka.range_reader import RangeReader
from devstats.loader.batch import batches
from devstats.loader.load import load
from devstats.loader.writer import Writer
from devstats.logs import correlated, log
from devstats.plan import Plan, group_marks, make_plan
from devstats.servers import Servers


@dataclass
class Run:
    servers: Servers
    id: str
    correlation_id: str
    lease: Lease
    entries: dict[str, Entry]

    def entry(self, dimension: str) -> Entry:
        fresh = Entry(self.id, self.correlation_id, dimension, "started")
        return self.entries.setdefault(dimension, fresh)

    def reset(self, stream: Stream, start: Start = "earliest") -> Plan:
        """Freezes the checkpoint and moves the replay group to the start."""
        self.entries.pop(stream.name, None)
        with self._step(stream.name):
            plan = make_plan(self.servers, stream, start)
            self._commit(plan, plan.starts)
            starts = plan.start_offsets
            log.info("%s: offsets reset to %s, checkpoint %s", stream.name, starts, plan.checkpoint)
            for warning in plan.warnings:
                log.warning("%s: %s", stream.name, warning)
            self._record(
                stream.name,
                start_offsets=starts,
                end_offsets=plan.checkpoint,
                from_log_start=plan.from_log_start,
                warnings=plan.warnings,
            )
            return plan

    def replay(self, plan: Plan) -> Entry:
        """Reads to the checkpoint, resuming only from a commit that this plan's reset led to."""
        with self._step(plan.dimension):
            unread = self._load(plan)
            proof.check_all_read(plan, unread)
            proof.check_rejects(self.servers, plan, proof.committed(self.servers, plan))
        log.info(
            "%s: reached the checkpoint: %s", plan.dimension, self.entries[plan.dimension].counts
        )
        return self._record(plan.dimension, outcome="replayed", error="")

    def confirm(self, plan: Plan) -> int:
        """The lag that the broker shows. At zero, the ledger has the dimension as confirmed."""
        with self._step(plan.dimension):
            marks = proof.committed(self.servers, plan)
            lag = offsets.lag(marks, plan.checkpoint)
            self.servers.on_progress(Progress(plan.dimension, Counts(), lag))
            if lag == 0:
                proof.check_rejects(self.servers, plan, marks)
                self._record(plan.dimension, outcome="confirmed", error="")
                log.info("%s: confirmed, lag 0", plan.dimension)
            return lag

    def _load(self, plan: Plan) -> list[str]:
        servers, stream = self.servers, plan.stream
        group = servers.settings.replay_group(stream)
        servers.check_unchanged(stream, plan.topic, plan.origin)
        own = plan.trusted(group_marks(servers, group, plan.topic, plan.origin, plan.reset_id))
        marks = plan.starts | own
        if len(own) < len(marks):
            log.info("%s: the group's commit is not this run's; rewinding", stream.name)
            self._commit(plan, marks)
        lag = offsets.lag(marks, plan.checkpoint)
        log.info("%s: replaying %d offsets", stream.name, lag)
        servers.on_progress(Progress(stream.name, Counts(), lag))

        def commit(reached: Marks, counts: Counts) -> None:
            self._commit(plan, reached)
            marks.update(reached)
            self._count(stream.name, counts, 0)
            servers.on_progress(Progress(stream.name, counts, offsets.lag(marks, plan.checkpoint)))

        reader = RangeReader(servers.kafka, group, plan.topic, marks, plan.checkpoint)
        decoder = Decoder(stream, servers.settings.message_id_header)
        with Writer.of_topic(servers, stream, plan.topic) as writer:
            load(
                batches(reader, decoder, writer.rows_a_batch),
                writer,
                check=lambda _: servers.check_unchanged(stream, plan.topic, plan.origin),
                commit=commit,
            )
        return reader.unread

    def _commit(self, plan: Plan, marks: Marks) -> None:
        self.lease.ensure()
        if commits := offsets.to_commits(marks, plan.origin, plan.reset_id):
            group = self.servers.settings.replay_group(plan.stream)
            self.servers.kafka.commit(group, plan.topic, commits)

    @contextmanager
    def _step(self, dimension: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except DevstatsError as error:
            outcome: ledger.Outcome = "stopped" if isinstance(error, Stopped) else "failed"
            self._count(dimension, Counts(), time.monotonic() - began)
            entry = self.entries[dimension] = replace(
                self.entries[dimension], outcome=outcome, error=str(error)
            )
            # The cause may be the very server that keeps the ledger.
            with suppress(DevstatsError):
                ledger.record(self.servers.clickhouse.without_retries(), entry)
            raise
        self._count(dimension, Counts(), time.monotonic() - began)

    def _count(self, dimension: str, counts: Counts, seconds: float) -> None:
        self.entries[dimension] = self.entry(dimension).plus(counts, seconds)

    def _record(self, dimension: str, **changes: object) -> Entry:
        entry = replace(self.entry(dimension), **changes)
        ledger.record(self.servers.clickhouse, entry)
        self.entries[dimension] = entry
        return entry


@contextmanager
def open_run(
    servers: Servers,
    run_id: str | None = None,
    correlation_id: str | None = None,
    wait_seconds: float = 0,
) -> Iterator[Run]:
    """Holds the lease. Processes that give the same `run_id` share it, and one ledger history."""
    run_id = run_id or f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
    correlation_id = (correlation_id or "").strip() or run_id
    if len(correlation_id) > 500 or not correlation_id.isprintable():
        raise BadUsage("A correlation id is one line of at most 500 characters.")
    with correlated(correlation_id):
        servers.reach()
        with Lease(servers.clickhouse, run_id, wait_seconds) as lease:
            entries = ledger.of_run(servers.clickhouse, run_id)
            yield Run(servers, run_id, correlation_id, lease, entries)
