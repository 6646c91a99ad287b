"""Proves a table against its topic, key by key and column by column, and repairs it."""

from collections.abc import Iterable
from dataclasses import replace

from devstats.clickhouse import ledger
from devstats.contracts.decoder import Decoder
from devstats.contracts.streams import PRICES, STREAMS, Stream, select
from devstats.kafka.range_reader import read_at
from devstats.loader.batch import batches
from devstats.loader.writer import Writer
from devstats.logs import log
from devstats.replay import Run, open_run
from devstats.servers import Servers
from devstats.verify.check import Check
from devstats.verify.verdict import Verdict


def verify(servers: Servers, streams: Iterable[str] | None = None) -> list[Verdict]:
    """Reads only: it takes no lease and moves no group's offsets."""
    chosen = select(streams, STREAMS)
    servers.reach()
    return [Check(servers, stream).run() for stream in chosen]


def repair(
    servers: Servers,
    streams: Iterable[str] | None = None,
    run_id: str | None = None,
    wait_seconds: float = 0,
) -> list[Verdict]:
    """Rewrites the wrong rows under the lease. The verdicts are those of a check after that."""
    chosen = select(streams, STREAMS)
    with open_run(servers, run_id, wait_seconds=wait_seconds) as run:
        return [_repair(run, stream) for stream in chosen]


def _repair(run: Run, stream: Stream) -> Verdict:
    check = Check(run.servers, stream)
    verdict = check.run()
    if not check.to_rewrite:
        return verdict
    if stream is PRICES and not (gate := ledger.gate(run.servers.clickhouse)).is_open:
        return replace(verdict, warnings=[*verdict.warnings, f"not repaired. {gate}"])
    log.info("Repairing %s", verdict)
    written = _rewrite(run, check)
    return replace(Check(run.servers, stream).run(), repaired=written)


def _rewrite(run: Run, check: Check) -> int:
    """Reads the records behind the wrong rows again, and stores them."""
    servers, plan, written = run.servers, check.plan, 0
    group = servers.settings.replay_group(plan.stream)
    records = read_at(servers.kafka, group, plan.topic, check.to_rewrite)
    decoder = Decoder(plan.stream, servers.settings.message_id_header)
    with Writer.of_topic(servers, plan.stream, plan.topic) as writer:
        for batch in batches(records, decoder, writer.rows_a_batch):
            run.lease.ensure()
            servers.check_unchanged(plan.stream, plan.topic, plan.origin)
            writer.store(batch)
            written += batch.counts.written
    return written
