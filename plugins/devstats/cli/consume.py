from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from devstats.cli.options import Json
from devstats.errors import Stopped


class What(StrEnum):
    DIMENSIONS = "dimensions"
    PRICES = "prices"


def consume(
    what: What,
    until_caught_up: Annotated[
        bool, typer.Option("--until-caught-up", help="Exit at the end that the topics have now.")
    ] = False,
    ignore_gate: Annotated[
        bool, typer.Option("--ignore-gate", help="Load prices though the gate is closed.")
    ] = False,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve Prometheus metrics here.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for metrics.")] = "127.0.0.1",
    as_json: Json = False,
) -> None:
    """Run the live consumers until stopped."""
    from devstats import ingest
    from devstats.cli import output
    from devstats.cli.backfill import COUNTS
    from devstats.cli.session import session
    from devstats.contracts.counts import Counts, Progress
    from devstats.contracts.streams import DIMENSIONS, PRICES

    streams = DIMENSIONS if what is What.DIMENSIONS else (PRICES,)
    totals = {stream.name: Counts() for stream in streams}

    def count(progress: Progress) -> None:
        totals[progress.stream] += progress.counts

    # For a consumer without an end, being stopped is the ordinary way out.
    with session(count) as servers, suppress(*[] if until_caught_up else [Stopped]):
        if metrics_port:
            from devstats.cli.prometheus import serve_metrics

            serve_metrics(servers, totals, metrics_host, metrics_port)
        ingest.consume(servers, streams, until_caught_up=until_caught_up, ignore_gate=ignore_gate)
    if as_json:
        return output.say_json(totals)
    rows = [[name, *(getattr(counts, c) for c in COUNTS)] for name, counts in totals.items()]
    return output.say_table(["Stream", *map(str.title, COUNTS)], rows)
