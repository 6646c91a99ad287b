from typing import Annotated

import typer

from devstats.cli.options import Json, Streams


def verify(
    streams: Streams = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Rewrite the wrong rows, then verify again.")
    ] = False,
    list_all: Annotated[
        bool, typer.Option("--list", help="Name every id that is not equal.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Compare each stream's log with its table. Exit 1 if they differ."""
    from devstats import verify as library
    from devstats.cli import output
    from devstats.cli.session import session_with_progress
    from devstats.reports.verdicts import of_verify

    with session_with_progress() as servers:
        check = library.repair if repair else library.verify
        verdicts = check(servers, streams, list_all=list_all)
    if as_json:
        output.say_json([vars(v) | {"is_clean": v.is_clean, "advice": v.advice} for v in verdicts])
    else:
        output.show(of_verify(verdicts))
    raise typer.Exit(int(not all(verdict.is_clean for verdict in verdicts)))
