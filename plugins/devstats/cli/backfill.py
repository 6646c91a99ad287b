from typing import TYPE_CHECKING, Annotated

import typer

from devstats.cli.options import Json

if TYPE_CHECKING:
    from devstats.backfill import Report
    from devstats.dry_run import Forecast

COUNTS = ("read", "written", "superseded", "rejected", "tombstones")


def backfill(
    dimensions: Annotated[
        list[str] | None, typer.Argument(metavar="[DIMENSION]...", help="Default: all.")
    ] = None,
    start: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="SPEC",
            help='earliest, committed, an ISO time, or offsets such as {"PropertyObject": 1200}.',
        ),
    ] = "earliest",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what it would do.")] = False,
    correlation_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Marks each log line. Default: the run id.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Replay the upsert topics into the dim_* tables."""
    from devstats.backfill import BackfillFailed, backfill
    from devstats.cli.progress import shown_progress
    from devstats.cli.session import session

    if dry_run:
        from devstats.dry_run import dry_run as forecast

        with shown_progress() as show, session(show) as servers:
            forecasts = forecast(servers, dimensions, start)
        return _say_forecasts(forecasts, as_json)
    try:
        with shown_progress() as show, session(show) as servers:
            report = backfill(servers, dimensions, start, correlation_id)
    except BackfillFailed as failure:
        say_report(failure.report, as_json)
        raise
    return say_report(report, as_json)


def say_report(report: "Report", as_json: bool = False) -> None:
    from devstats.cli import output

    if as_json:
        return output.say_json(report)
    output.say_table(
        ["Dimension", *map(str.title, COUNTS), "Seconds", "Outcome"],
        [
            [e.dimension, *(getattr(e, count) for count in COUNTS), f"{e.seconds:.1f}", e.outcome]
            for e in report.dimensions
        ],
    )
    for entry in report.dimensions:
        nulled = [f"{entry.nulled:,} values did not fit their columns"] if entry.nulled else []
        for warning in entry.warnings + nulled:
            output.say(f"Warning: {entry.dimension}: {warning}.")
    return None


def _say_forecasts(forecasts: "list[Forecast]", as_json: bool) -> None:
    from devstats.cli import output

    if as_json:
        return output.say_json(forecasts)
    output.say_table(
        ["Dimension", "Read", "Add", "Update", "Leave", "Reject", "Log"],
        [
            [f.dimension, f.read, f.add, f.update, f.leave, f.reject, log]
            for f in forecasts
            for log in ["cut by retention" if f.cut_by_retention else "whole"]
        ],
    )
    for forecast in forecasts:
        starts, ends = forecast.start_offsets, forecast.end_offsets
        lines = [
            "offsets " + ", ".join(f"{p}: {starts[p]}-{ends[p]}" for p in ends),
            *(f"would reject {n} x {why}" for why, n in list(forecast.reject_reasons.items())[:5]),
            *(f"could not read {part}" for part in forecast.unread),
        ]
        output.say("\n".join(f"{forecast.dimension}: {line}" for line in lines))
    return output.say("Dry run: nothing was written.")
