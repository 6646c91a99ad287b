"""Proves a table against its log, key by key and column by column, and repairs it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from devstats.clickhouse import ledger
from devstats.contracts.counts import Counts
from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import select
from devstats.errors import Fatal
from devstats.kafka.range_reader import read_at
from devstats.loader.binding import Binding, bind
from devstats.loader.load import load
from devstats.runs.run import Run, new_run_id, open_run
from devstats.runtime.logs import log
from devstats.servers import Servers
from devstats.verify.check import Check
from devstats.verify.verdict import Verdict


def verify(
    servers: Servers,
    streams: Iterable[str] | None = None,
    run_id: str | None = None,
    *,
    list_all: bool = False,
) -> list[Verdict]:
    """Takes no lease, moves no offset, and writes only its verdicts to the ledger.

    With `list_all`, a verdict's `examples` have every id that is not equal on both sides.
    """
    run_id, verdicts = run_id or new_run_id(), []
    for stream in _chosen(servers, streams):
        verdicts.append(Check(bind(servers, stream), list_all).run())
        _record(servers, run_id, verdicts[-1])
    return verdicts


def repair(
    servers: Servers,
    streams: Iterable[str] | None = None,
    run_id: str | None = None,
    wait_seconds: float = 0,
    *,
    list_all: bool = False,
) -> list[Verdict]:
    """Rewrites the wrong rows under the lease. The verdicts are those of a check after that."""
    chosen, verdicts = _chosen(servers, streams), []
    with open_run(servers, run_id, wait_seconds=wait_seconds, job="verify") as run:
        for stream in chosen:
            verdicts.append(_repair(run, bind(servers, stream), list_all))
            _record(servers, run.id, verdicts[-1])
    return verdicts


def _chosen(servers: Servers, streams: Iterable[str] | None) -> list[Stream]:
    servers.reach()
    return select(streams, servers.mapping().streams)


def _repair(run: Run, binding: Binding, list_all: bool) -> Verdict:
    check = Check(binding, list_all)
    verdict, written = check.run(), 0
    if check.to_rewrite and binding.stream.kind.waits_for_gate:
        gate = ledger.gate(run.servers.clickhouse)
        if not gate.is_open:
            return replace(verdict, warnings=[*verdict.warnings, f"not repaired. {gate}"])
    while check.to_rewrite:
        log.info("Repairing %s", verdict)
        counts = _rewrite(run, binding, check)
        written += counts.written
        check = Check(binding, list_all)
        verdict = check.run()
        # A row that the server refuses gives way to the Version before it, in the next round.
        if not counts.rejected:
            break
    return replace(verdict, repaired=written)


def _rewrite(run: Run, binding: Binding, check: Check) -> Counts:
    """Reads the records behind the wrong rows again, and stores them."""
    total = Counts()

    def count(_: object, counts: Counts) -> None:
        nonlocal total
        run.lease.ensure()
        total += counts

    for number, places in check.to_rewrite.items():
        topic = binding.topics[number]
        load(binding, topic, read_at(run.servers.kafka, binding.replay_group, topic, places), count)
    return total


def _record(servers: Servers, run_id: str, verdict: Verdict) -> None:
    """So that the health check shows a difference until it is mended."""
    entry = ledger.Entry(
        run_id,
        run_id,
        verdict.stream,
        verdict.outcome,
        "verify",
        read=verdict.read,
        written=verdict.repaired,
        error="" if verdict.is_clean else f"{verdict}\n{verdict.advice}",
    )
    # A user who may only read can still verify.
    with suppress(Fatal):
        ledger.record(servers.clickhouse, entry)
