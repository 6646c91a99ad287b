"""A whole backfill in one process: what the DAG does with a task for each step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from devstats.clickhouse import ledger
from devstats.clickhouse.ledger import Entry
from devstats.contracts.start import Start, parse_start
from devstats.contracts.streams import DIMENSIONS, PRICES, Stream, select
from devstats.errors import BadUsage, Blocked, DevstatsError, Fatal, Stopped, Transient
from devstats.logs import log
from devstats.plan import check_starts
from devstats.replay import Run, open_run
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
        first = next(entry for entry in failed if entry.error)
        others = ", ".join(entry.dimension for entry in failed if entry is not first)
        also = f" Not confirmed either: {others}." if others else ""
        super().__init__(f"{first.dimension}: {first.error}{also}")
        self.report = report


def backfill(
    servers: Servers,
    dimensions: Iterable[str] | None = None,
    start: object = "earliest",
    correlation_id: str | None = None,
) -> Report:
    """Resets, replays and confirms each dimension. Returns only if all are confirmed."""
    starts = parse_start(start, select(dimensions, DIMENSIONS))
    with open_run(servers, correlation_id=correlation_id) as run:
        return _run_all(run, starts)


def backfill_prices(servers: Servers, correlation_id: str | None = None) -> Report:
    """Loads price events from their commit to the end of the topic, if the gate is open."""
    with open_run(servers, correlation_id=correlation_id) as run:
        if not (gate := ledger.gate(servers.clickhouse)).is_open:
            raise Blocked(f"{gate}\nRun `devstats backfill` first.")
        return _run_all(run, {PRICES: "committed"})


def _run_all(run: Run, starts: dict[Stream, Start]) -> Report:
    check_starts(run.servers, starts)
    plans = []
    with suppress(Transient):
        # All are reset first: resumed after a kill, none may pass on an earlier run's commit.
        for stream, start in starts.items():
            with _on_its_own(run, stream):
                plans.append(run.reset(stream, start))
        for plan in plans:
            with _on_its_own(run, plan.stream):
                run.replay(plan)
                while run.confirm(plan):
                    run.replay(plan)
    report = Report(run.id, run.correlation_id, [run.entry(stream.name) for stream in starts])
    if any(entry.outcome != "confirmed" for entry in report.dimensions):
        raise BackfillFailed(report)
    return report


@contextmanager
def _on_its_own(run: Run, stream: Stream) -> Iterator[None]:
    """One dimension's failure spares the others, unless a server is gone for them all."""
    try:
        yield
    except (Stopped, Blocked, BadUsage):
        raise
    except DevstatsError as error:
        log.error("%s: failed: %s", stream.name, error)
        run.servers.reach()
