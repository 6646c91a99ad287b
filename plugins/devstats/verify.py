"""Proves a table against its topic, key by key and column by column, and repairs it."""

import time
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from devstats.clickhouse import dead_letters, ledger
from devstats.clickhouse.comparison import Difference, Differences
from devstats.contracts import offsets
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Mark
from devstats.contracts.records import Unreadable
from devstats.contracts.streams import PRICES, STREAMS, select
from devstats.kafka.range_reader import RangeReader, read_at
from devstats.loader.batch import batches
from devstats.loader.compare import compare
from devstats.loader.writer import Writer
from devstats.logs import log
from devstats.plan import Plan, live_position, make_plan
from devstats.proof import is_too_many
from devstats.replay import open_run
from devstats.servers import Servers
from devstats.verdict import MAX_EXAMPLES, Verdict, example, is_repairable


def verify(servers: Servers, streams: Iterable[str] | None = None) -> list[Verdict]:
    """Reads only: it takes no lease and moves no group's offsets."""
    chosen = select(streams, STREAMS)
    servers.reach()
    return [_Check(servers, make_plan(servers, stream)).run() for stream in chosen]


def repair(
    servers: Servers,
    streams: Iterable[str] | None = None,
    run_id: str | None = None,
    wait_seconds: float = 0,
) -> list[Verdict]:
    """Rewrites the wrong rows under the lease. The verdicts are those of a check after that."""
    chosen, verdicts = select(streams, STREAMS), []
    with open_run(servers, run_id, wait_seconds=wait_seconds) as run:
        for stream in chosen:
            check = _Check(servers, make_plan(servers, stream))
            verdict = check.run()
            if stream is PRICES and not (gate := ledger.gate(servers.clickhouse)).is_open:
                verdict.warnings.append(f"not repaired. {gate}")
            elif check.to_rewrite:
                log.info("Repairing %s", verdict)
                run.lease.ensure()
                written = check.rewrite()
                verdict = replace(
                    _Check(servers, make_plan(servers, stream)).run(), repaired=written
                )
            verdicts.append(verdict)
    return verdicts


class _Check:
    def __init__(self, servers: Servers, plan: Plan) -> None:
        self.to_rewrite: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
        self._servers, self._plan, self._stream = servers, plan, plan.stream
        self._group = servers.settings.replay_group(self._stream)
        self._decoder = Decoder(self._stream, servers.settings.message_id_header)
        self._verdict = Verdict(plan.dimension)
        self._is_live = False
        self._doubtful: list[str] = []
        self._later: set[tuple[str, int | None]] = set()
        self._later_marks = {partition: Mark.at(end) for partition, end in plan.checkpoint.items()}

    def run(self) -> Verdict:
        verdict = self._verdict
        with compare(self._servers, self._plan) as compared:
            verdict.read, verdict.rejected = compared.read, compared.rejects.total()
            verdict.unread = compared.unread
            self._wait_for_live_group()
            for differences in compared.differences:
                self._judge(differences)
        if self._doubtful:
            verdict.warnings.append(
                f"{len(self._doubtful)} rows, such as {self._doubtful[0]}, have a Version that the "
                "log lacks. It has dropped records, so they may be right"
            )
        verdict.too_many_rejected = verdict.rejected > 0 and self._has_too_many_rejects()
        return verdict

    def rewrite(self) -> int:
        """Reads the records behind the wrong rows again, and stores them."""
        plan, written = self._plan, 0
        records = read_at(self._servers.kafka, self._group, plan.topic, self.to_rewrite)
        with Writer.of_topic(self._servers, self._stream, plan.topic) as writer:
            for batch in batches(records, self._decoder):
                self._servers.check_unchanged(self._stream, plan.topic, plan.origin)
                writer.store(batch)
                written += batch.counts.written
        return written

    def _wait_for_live_group(self) -> None:
        servers, plan = self._servers, self._plan
        group = servers.settings.live_group(self._stream)
        deadline = time.monotonic() + servers.settings.verify_wait_seconds
        while servers.kafka.has_members(group):
            self._is_live = True
            marks, _ = live_position(servers, self._stream, plan.topic, plan.origin)
            if not (lag := offsets.lag(marks, plan.checkpoint)):
                return
            if time.monotonic() > deadline:
                self._verdict.warnings.append(
                    f"group {group} is still {lag} short of the frozen end"
                )
                return
            servers.patience.sleep(0.2)

    def _judge(self, differences: Differences) -> None:
        counts, listed = self._verdict.counts, differences.listed
        kind = "invented" if differences.kind == "ahead" else differences.kind
        explained = 0
        # A later resend explains a row's content only if someone was there to write it.
        if kind in ("invented", "unlogged") or (kind == "damaged" and self._is_live):
            # After the table, so that the record behind any row just seen is in the log by now.
            self._read_later_records()
            listed = [d for d in listed if (d.key, d.stored_version) not in self._later]
            explained = len(differences.listed) - len(listed)
        doubtful = []
        if kind == "invented":
            doubtful = [d.key[:36] for d in listed if not self._was_never_logged(d)]
            listed = [d for d in listed if self._was_never_logged(d)]
            self._doubtful += doubtful
        room = 0 if kind == "unlogged" else max(0, MAX_EXAMPLES - counts[kind])
        database = self._servers.settings.database
        self._verdict.examples += [example(database, self._stream, kind, d) for d in listed[:room]]
        counts["later"] += explained
        counts["unlogged"] += len(doubtful)
        counts[kind] += differences.count - explained - len(doubtful)
        if is_repairable(self._stream, kind):
            for found in listed:
                assert found.partition is not None and found.offset is not None  # noqa: PT018
                self.to_rewrite[found.partition].append(found.offset)

    def _was_never_logged(self, found: Difference) -> bool:
        """A row's deletion is advised only on proof that no dropped record can be behind it."""
        has_another_versions_payload = self._stream is not PRICES and "Payload" not in found.columns
        return has_another_versions_payload or self._log_is_whole

    @cached_property
    def _log_is_whole(self) -> bool:
        plan = self._plan
        if any(bounds.start for bounds in plan.log.values()):
            return False
        has_every_offset = self._verdict.read == sum(plan.checkpoint.values())
        return has_every_offset or not self._servers.kafka.may_be_compacted(plan.topic)

    def _has_too_many_rejects(self) -> bool:
        plan, verdict = self._plan, self._verdict
        whole = {partition: Mark(b.start, b.end) for partition, b in plan.log.items()}
        accepted = dead_letters.in_range(self._servers.clickhouse, plan.source, whole, "discarded")
        rejected = verdict.rejected - sum(group.count for group in accepted)
        return is_too_many(rejected, verdict.read, self._servers.settings)

    def _read_later_records(self) -> None:
        kafka = self._servers.kafka
        topic = kafka.topic(self._plan.topic.name)
        ends = {partition: bounds.stable for partition, bounds in kafka.bounds(topic).items()}
        self._later_marks = dict.fromkeys(ends, Mark.at(0)) | self._later_marks
        for fetch in RangeReader(kafka, self._group, topic, self._later_marks, ends):
            self._later_marks |= fetch.marks
            for record in fetch.records:
                try:
                    self._later.add(self._decoder.decode(record, record.value() or b"")[:2])
                except Unreadable:
                    continue
