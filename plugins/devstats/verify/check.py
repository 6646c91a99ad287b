"""One stream's differences, judged: which are faults, and which records would mend them."""

import time
from array import array
from collections import defaultdict
from typing import cast

from devstats.clickhouse import dead_letters
from devstats.clickhouse.comparison import Difference, Differences
from devstats.contracts import offsets
from devstats.contracts.offsets import Mark
from devstats.contracts.streams import Stream
from devstats.loader.compare import compare
from devstats.plan import live_position, make_plan
from devstats.proof import is_too_many
from devstats.servers import Servers
from devstats.verify.evidence import Evidence
from devstats.verify.verdict import MAX_EXAMPLES, Verdict, example, is_repairable

DOUBTFUL = "has a Version that the log lacks, but the log has dropped records: it may be right"


class Check:
    def __init__(self, servers: Servers, stream: Stream) -> None:
        self.plan = make_plan(servers, stream)
        self.to_rewrite: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
        """Offsets, by partition."""
        self._servers, self._stream = servers, stream
        self._verdict = Verdict(stream.name)

    def run(self) -> Verdict:
        verdict = self._verdict
        with compare(self._servers, self.plan) as compared:
            verdict.read, verdict.rejected = compared.read, compared.rejects.total()
            verdict.unread = compared.unread
            is_live = self._wait_for_live_group()
            evidence = Evidence(self._servers, self.plan, compared.read)
            for differences in compared.differences:
                self._judge(differences, evidence, is_live)
        verdict.too_many_rejected = verdict.rejected > 0 and self._has_too_many_rejects()
        return verdict

    def _wait_for_live_group(self) -> bool:
        """Whether there is one."""
        servers, plan = self._servers, self.plan
        group = servers.settings.live_group(self._stream)
        deadline = time.monotonic() + servers.settings.verify_wait_seconds
        while servers.kafka.has_members(group):
            marks, _ = live_position(servers, self._stream, plan.topic, plan.origin)
            lag = offsets.lag(marks, plan.checkpoint)
            if lag and time.monotonic() < deadline:
                servers.patience.sleep(0.2)
                continue
            if lag:
                self._verdict.warnings.append(f"group {group} is {lag} short of the frozen end")
            return True
        return False

    def _judge(self, differences: Differences, evidence: Evidence, is_live: bool) -> None:
        kind = differences.kind
        # A later resend explains a row's content only if someone was there to write it.
        may_be_later = kind in ("ahead", "unlogged") or (kind == "damaged" and is_live)
        if may_be_later:
            evidence.read_on()
        for row in differences.listed:
            if may_be_later and evidence.came_later(row):
                self._verdict.counts["later"] += 1
            elif kind != "ahead":
                self._note(kind, row)
            elif evidence.was_never_logged(row):
                self._note("invented", row)
            else:
                self._note("unlogged", row)
                if len(self._verdict.warnings) < MAX_EXAMPLES:
                    self._verdict.warnings.append(f"{row.key[:36]} {DOUBTFUL}")
        if unlisted := differences.count - len(differences.listed):
            self._verdict.counts["invented" if kind == "ahead" else kind] += unlisted

    def _note(self, kind: str, row: Difference) -> None:
        verdict = self._verdict
        verdict.counts[kind] += 1
        if kind != "unlogged" and verdict.counts[kind] <= MAX_EXAMPLES:
            verdict.examples.append(
                example(self._servers.settings.database, self._stream, kind, row)
            )
        if is_repairable(self._stream, kind):
            self.to_rewrite[cast(int, row.partition)].append(cast(int, row.offset))

    def _has_too_many_rejects(self) -> bool:
        plan, verdict = self.plan, self._verdict
        whole = {
            partition: Mark(bounds.start, bounds.end) for partition, bounds in plan.log.items()
        }
        accepted = dead_letters.in_range(self._servers.clickhouse, plan.source, whole, "discarded")
        rejected = verdict.rejected - sum(group.count for group in accepted)
        return is_too_many(rejected, verdict.read, self._servers.settings)
