import sys
from typing import Annotated

import typer

from devstats.cli.options import Json
from devstats.errors import BadUsage


def prices(
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="TEXT", help="A Guid, or words from names and a flat's number."),
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="As at the end of that day.")
    ] = None,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print the flats or the history as CSV.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the prices of a developer, project, building or flat, or list the developers."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.prices import developers, look_up
    from devstats.reports import prices as reports
    from devstats.reports import spreadsheet

    if as_csv and as_json:
        raise BadUsage("Choose one of --csv and --json.")
    with session() as servers:
        servers = servers.starting_up()
        found = look_up(servers, " ".join(text), as_of) if text else developers(servers)
    if as_csv:
        sys.stdout.buffer.write(spreadsheet.as_csv(found))
    elif as_json:
        output.say_json(found)
    else:
        output.show([reports.title(found), *reports.of_prices(found)], spaced=True, titled=True)
