"""The `devstats` command."""

import sys
from io import TextIOWrapper
from typing import cast

import typer

from devstats.cli import backfill, consume, dlq, migrate, prices, sandbox, status, verify
from devstats.errors import DevstatsError

app = typer.Typer(
    help="Loads chessboard's dimensions and prices from Kafka into ClickHouse, and proves it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(migrate.migrate)
app.command()(backfill.backfill)
app.command()(consume.consume)
app.command()(status.status)
app.command()(verify.verify)
app.command()(prices.prices)
app.add_typer(dlq.app, name="dlq")
app.add_typer(sandbox.app, name="sandbox")


def main() -> None:
    # Names are Russian, whatever the locale says.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        app(prog_name="devstats")
    except DevstatsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
