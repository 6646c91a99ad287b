"""The `devstats` command."""

import os
import signal
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from devstats import __version__
from devstats.cli import backfill, consume, dlq, prices, rebuild, sandbox, setup, status, verify
from devstats.errors import DevstatsError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(setup.doctor, setup.inspect, setup.migrate, setup.mapping, backfill.backfill),
    *(consume.consume, status.status, status.ack, verify.verify, rebuild.rebuild, prices.prices),
):
    app.command()(command)
app.add_typer(dlq.app, name="dlq")
app.add_typer(sandbox.app, name="sandbox")


def _say_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"devstats {__version__}")
        raise typer.Exit


@app.callback()
def _devstats(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_say_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Loads chessboard's dimensions and prices from Kafka into ClickHouse, and proves it."""


def run() -> None:
    # Started with no stdout at all, Python has none to configure.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: PTH123, SIM115
    # Names are Russian, whatever the locale says.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        try:
            app(prog_name="devstats")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would try to flush once more on its way out.
        os._exit(128 + signal.SIGPIPE)
    except DevstatsError as error:
        _fail(error, error.exit_code)
    except OSError as error:
        _fail(error, 1)


def _fail(error: Exception, exit_code: int) -> None:
    from devstats.cli.output import note

    note(f"Error: {error}")
    sys.exit(exit_code)
