from typing import Annotated

import typer

from devstats.cli.options import Json, MappingFile, text_of
from devstats.errors import BadUsage


def rebuild(
    streams: Annotated[list[str], typer.Argument(metavar="STREAM...")],
    mapping: MappingFile = None,
    no_swap: Annotated[bool, typer.Option("--no-swap", help="Stop after the comparison.")] = False,
    drop_unlogged: Annotated[
        bool, typer.Option("--drop-unlogged", help="Leave behind the rows that the log lacks.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Swap the former table back.")] = False,
    as_json: Json = False,
) -> None:
    """Replay a stream into a new table, compare the two, and swap them with no downtime."""
    from devstats import rebuild as library
    from devstats.cli import output
    from devstats.cli.session import session_with_progress
    from devstats.reports.rebuilds import of_rebuild

    if undo and (mapping or no_swap or drop_unlogged):
        raise BadUsage("--undo takes no other option.")
    with session_with_progress() as servers:
        if undo:
            results = library.undo(servers, streams)
        else:
            text = text_of(mapping)
            results = library.rebuild(
                servers, streams, text, swap=not no_swap, drop_unlogged=drop_unlogged
            )
    output.result(results, of_rebuild, as_json)
