"""A whole backfill in one process: what the DAG does with a task for each step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from devstats.clickhouse.ledger import Entry
from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import select
from devstats.contracts.start import Start, parse_start
from devstats.errors import BadUsage, Blocked, DevstatsError, Fatal, Stopped, Transient
from devstats.runs.plan import check_starts
from devstats.runs.run import Run, open_run
from devstats.runs.steps import Steps, check_gate
from devstats.runtime.logs import log
from devstats.servers import Servers


@dataclass(frozen=True)
class Report:
    run_id: str
    correlation_id: str
    dimensions: list[Entry]


class BackfillFailed(Fatal):
    """Some dimensions failed. The others are confirmed, and `report` has them all."""

    def __init__(self, report: Report) -> None:
        failed = [entry for entry in report.dimensions if entry.outcome != "confirmed"]
        first = max(failed, key=lambda entry: bool(entry.error))
        others = ", ".join(entry.dimension for entry in failed if entry is not first)
        also = f" Not confirmed either: {others}." if others else ""
        super().__init__(f"{first.dimension}: {first.error or 'It was not confirmed.'}{also}")
        self.report = report


def backfill(
    servers: Servers,
    dimensions: Iterable[str] | None = None,
    start: object = "earliest",
    correlation_id: str | None = None,
) -> Report:
    """Resets, replays and confirms each dimension. Returns only if all are confirmed."""
    starts = choose_starts(servers, dimensions, start)
    with open_run(servers, correlation_id=correlation_id) as run:
        return _run_all(run, starts)


def backfill_prices(servers: Servers, correlation_id: str | None = None) -> Report:
    """Loads price events from their commit to the end of the topic, if the gate is open."""
    with open_run(servers, correlation_id=correlation_id) as run:
        check_gate(servers)
        return _run_all(run, {servers.mapping().prices: "committed"})


def choose_starts(
    servers: Servers, dimensions: Iterable[str] | None, start: object
) -> dict[Stream, Start]:
    """Checks a request against the mapping and the log, and touches nothing."""
    servers.reach()
    mapping = servers.mapping()
    starts = parse_start(start, select(dimensions, mapping.dimensions), mapping.streams)
    check_starts(servers, starts)
    return starts


def _run_all(run: Run, starts: dict[Stream, Start]) -> Report:
    steps, plans = Steps(run), []
    with suppress(Transient):
        # All are reset first: resumed after a kill, none may pass on an earlier run's commit.
        for stream, start in starts.items():
            with _on_its_own(run, stream.name):
                plans.append(steps.reset(stream.name, start))
        for plan in plans:
            with _on_its_own(run, plan.dimension):
                steps.replay(plan)
                while not steps.confirm(plan):
                    run.servers.budget.sleep(0.1)
    report = Report(run.id, run.correlation_id, [run.entry(stream.name) for stream in starts])
    if any(entry.outcome != "confirmed" for entry in report.dimensions):
        raise BackfillFailed(report)
    return report


@contextmanager
def _on_its_own(run: Run, dimension: str) -> Iterator[None]:
    """One dimension's failure spares the others, unless a server is gone for them all."""
    try:
        yield
    except Stopped, Blocked, BadUsage:
        raise
    except DevstatsError as error:
        log.error("%s: failed: %s", dimension, error)
        run.servers.reach()
