from typing import Annotated

import typer

from devstats.cli.options import Json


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
    from devstats.cli import output
    from devstats.cli.session import session_with_progress
    from devstats.dry_run import dry_run as forecast
    from devstats.reports.loads import of_backfill, of_dry_run

    if dry_run:
        with session_with_progress() as servers:
            forecasts = forecast(servers, dimensions, start)
        return output.result(forecasts, of_dry_run, as_json)
    try:
        with session_with_progress() as servers:
            report = backfill(servers, dimensions, start, correlation_id)
    except BackfillFailed as failure:
        output.result(failure.report, of_backfill, as_json)
        raise
    return output.result(report, of_backfill, as_json)
