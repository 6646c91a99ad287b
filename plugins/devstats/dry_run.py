"""What a backfill would do. Takes no lease, moves no offset and writes no row."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from devstats.contracts.start import parse_start
from devstats.contracts.streams import DIMENSIONS, select
from devstats.loader.compare import compare
from devstats.plan import Plan, make_plan
from devstats.servers import Servers


@dataclass(frozen=True)
class Forecast:
    dimension: str
    start_offsets: dict[int, int]
    end_offsets: dict[int, int]
    read: int
    add: int
    update: int
    leave: int
    reject: int
    reject_reasons: dict[str, int]
    cut_by_retention: bool
    unread: list[str]


def dry_run(
    servers: Servers, dimensions: Iterable[str] | None = None, start: object = "earliest"
) -> list[Forecast]:
    starts = parse_start(start, select(dimensions, DIMENSIONS))
    servers.reach()
    return [_forecast(servers, make_plan(servers, *choice)) for choice in starts.items()]


def _forecast(servers: Servers, plan: Plan) -> Forecast:
    rows = Counter[str]()
    with compare(servers, plan) as compared:
        for differences in compared.differences:
            rows[differences.kind] += differences.count
    return Forecast(
        dimension=plan.dimension,
        start_offsets=plan.start_offsets,
        end_offsets=plan.checkpoint,
        read=compared.read,
        add=rows["missing"],
        update=rows["stale"] + rows["damaged"],
        leave=rows["equal"] + rows["ahead"] + rows["unlogged"],
        reject=compared.rejects.total(),
        reject_reasons=dict(compared.rejects.most_common()),
        cut_by_retention=any(bounds.start > 0 for bounds in plan.log.values()),
        unread=compared.unread,
    )
