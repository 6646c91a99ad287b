"""What a backfill would do. Takes no lease, moves no offset and writes no row."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from devstats.contracts.mapping import select
from devstats.contracts.start import Start, parse_start
from devstats.loader import unfilled
from devstats.loader.binding import Binding, bind
from devstats.loader.pairing import KIND
from devstats.runs.compare import Comparison
from devstats.runs.plan import freeze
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
    warnings: list[str]


def dry_run(
    servers: Servers, dimensions: Iterable[str] | None = None, start: object = "earliest"
) -> list[Forecast]:
    servers.reach()
    mapping = servers.mapping()
    starts = parse_start(start, select(dimensions, mapping.dimensions), mapping.streams)
    return [_forecast(bind(servers, stream), start) for stream, start in starts.items()]


def _forecast(binding: Binding, start: Start) -> Forecast:
    ranges, rows = freeze(binding, start), Counter[str]()
    with Comparison(binding, ranges) as compared:
        for pairs in compared.pairs():
            rows.update(dict(pairs[KIND].value_counts().rows()))
    filled = compared.filled_columns | {
        n for n, rate in unfilled.fill_rates(binding).items() if rate
    }
    empty = [column for column in unfilled.watched(binding.stream) if column.name not in filled]
    return Forecast(
        dimension=binding.stream.name,
        start_offsets=ranges[0].start_offsets,
        end_offsets=ranges[0].checkpoint,
        read=compared.read,
        add=rows["missing"],
        update=rows["stale"] + rows["damaged"],
        leave=rows["equal"] + rows["ahead"] + rows["unlogged"],
        reject=compared.rejects.total(),
        reject_reasons=dict(compared.rejects.most_common()),
        cut_by_retention=any(part.is_cut for part in ranges),
        unread=compared.unread,
        warnings=unfilled.describe(unfilled.judge(binding.decoder(), empty, compared.sample)),
    )
