import math
import time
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
        int | None, typer.Option(min=1, max=65535, help="Serve /metrics and /healthz here.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for metrics.")] = "127.0.0.1",
    as_json: Json = False,
) -> None:
    """Run the live consumers until stopped."""
    from devstats import ingest
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.contracts.counts import Counts, Progress
    from devstats.reports.loads import of_consumers

    totals: dict[str, Counts] = {}
    polled_at: dict[str, float] = {}

    def count(progress: Progress) -> None:
        totals[progress.stream] = totals.get(progress.stream, Counts()) + progress.counts

    def on_poll(topic: str, is_running: bool) -> None:
        polled_at[topic] = time.monotonic() if is_running else math.inf

    # For a consumer without an end, being stopped is the ordinary way out.
    with session(count) as servers, suppress(*[] if until_caught_up else [Stopped]):
        streams = [s for s in servers.starting_up().mapping().streams if s.kind.consumer == what]
        totals.update({stream.name: Counts() for stream in streams})
        if metrics_port:
            from devstats.cli.prometheus import serve

            serve(servers, totals, polled_at, (metrics_host, metrics_port))
        ingest.consume(
            servers,
            streams,
            until_caught_up=until_caught_up,
            ignore_gate=ignore_gate,
            on_poll=on_poll,
        )
    output.result(totals, of_consumers, as_json)
