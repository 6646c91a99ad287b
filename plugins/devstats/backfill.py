"""A whole backfill in one process: what the DAG does with a task for each step."""

from collections.abc import Iterable
from dataclasses import dataclass

from devstats.clickhouse import ledger
from devstats.clickhouse.ledger import Entry
from devstats.contracts.start import Start, parse_start
from devstats.contracts.streams import DIMENSIONS, PRICES, Stream, select
from devstats.errors import BadUsage, Blocked, DevstatsError, Fatal, Stopped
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
        others = ", ".join(entry.dimension for entry in failed[1:])
        also = f" Failed too: {others}." if others else ""
        super().__init__(f"{failed[0].dimension}: {failed[0].error}{also}")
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
    for stream, start in starts.items():
        try:
            plan = run.reset(stream, start)
            run.replay(plan)
            while run.confirm(plan):
                run.replay(plan)
        except (Stopped, Blocked, BadUsage):
            raise
        except DevstatsError as error:
            log.error("%s: failed: %s", stream.name, error)
            # With a server gone, each dimension would only wait out its budget in turn.
            run.servers.reach()
    report = Report(run.id, run.correlation_id, [run.entries[stream.name] for stream in starts])
    if any(entry.outcome != "confirmed" for entry in report.dimensions):
        raise BackfillFailed(report)
    return report
