"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from devstats.errors import BadUsage

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
MappingFile = Annotated[
    Path | None,
    typer.Option("--mapping", metavar="FILE", exists=True, dir_okay=False, help="A mapping file."),
]
Streams = Annotated[list[str] | None, typer.Argument(metavar="[STREAM]...", help="Default: all.")]


def text_of(file: Path | None) -> str | None:
    try:
        return file.read_text("utf-8-sig") if file else None
    except UnicodeDecodeError:
        raise BadUsage(f"{file} is not UTF-8. Save it in that encoding.") from None
