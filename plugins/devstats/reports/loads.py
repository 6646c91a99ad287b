"""What a backfill, a consumer or a dry run did."""

from collections.abc import Mapping

from devstats.backfill import Report
from devstats.contracts.counts import Counts
from devstats.dry_run import Forecast
from devstats.reports.blocks import Block, Table, number

COUNTS = ("read", "written", "superseded", "rejected", "tombstones")
MAX_REASONS = 5


def of_backfill(report: Report) -> list[Block]:
    rows = [[e.dimension, *_counts(e), f"{e.seconds:.1f}", e.outcome] for e in report.dimensions]
    blocks: list[Block] = [
        Table("", ["Dimension", *map(str.title, COUNTS), "Seconds", "Outcome"], rows)
    ]
    for entry in report.dimensions:
        nulled = [f"{entry.nulled:,} values did not fit their columns"] if entry.nulled else []
        blocks += [f"Warning: {entry.dimension}: {warning}." for warning in entry.warnings + nulled]
    return blocks


def of_consumers(totals: Mapping[str, Counts]) -> list[Block]:
    rows = [[name, *_counts(counts)] for name, counts in totals.items()]
    return [Table("", ["Stream", *map(str.title, COUNTS)], rows)]


def of_dry_run(forecasts: list[Forecast]) -> list[Block]:
    rows = [
        [
            f.dimension,
            *map(number, (f.read, f.add, f.update, f.leave, f.reject)),
            "cut by retention" if f.cut_by_retention else "whole",
        ]
        for f in forecasts
    ]
    blocks: list[Block] = [
        Table("", ["Dimension", "Read", "Add", "Update", "Leave", "Reject", "Log"], rows)
    ]
    for forecast in forecasts:
        starts, ends = forecast.start_offsets, forecast.end_offsets
        reasons = list(forecast.reject_reasons.items())
        lines = [
            "offsets " + ", ".join(f"{p}: {starts[p]}-{ends[p]}" for p in ends),
            *(f"would reject {count} x {reason}" for reason, count in reasons[:MAX_REASONS]),
            *(
                [f"`devstats inspect {forecast.dimension}` shows how records are read"]
                if reasons
                else []
            ),
            *(f"could not read {part}" for part in forecast.unread),
            *forecast.warnings,
        ]
        blocks += [f"{forecast.dimension}: {line}" for line in lines]
    return [*blocks, "Dry run: nothing was written."]


def _counts(counts: Counts) -> list[str]:
    return [number(getattr(counts, name)) for name in COUNTS]
