"""Results go to stdout, everything else to stderr. Text from records is never markup."""

import logging
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import msgspec

from devstats.reports.blocks import Block, Chart, Table
from devstats.runtime.logs import correlation_id

CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: object = "") -> None:
    print(printable(str(text)))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(result: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(result)).decode())


def result[T](found: T, report: Callable[[T], Iterable[Block]], as_json: bool) -> None:
    if as_json:
        say_json(found)
    else:
        show(report(found))


def show(blocks: Iterable[Block], *, spaced: bool = False, titled: bool = False) -> None:
    """With `spaced`, an empty line follows each table and chart. `titled` shows tables' titles."""
    gap = "\n" if spaced else ""
    for block in blocks:
        if isinstance(block, str):
            say(block)
        elif isinstance(block, Table) and block.rows:
            if titled and block.title:
                print(block.title)
            print(_table(block), end=gap)
        elif isinstance(block, Chart) and len(block.points) > 1:
            print(_chart(block), end=gap)


def _table(table: Table) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Drawn
    from rich.text import Text

    drawn = Drawn(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(table.columns):
        drawn.add_column(
            name, justify="right" if table.is_numeric(index) else "left", overflow="fold"
        )
    for row in table.rows:
        drawn.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(drawn)
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _chart(chart: Chart) -> str:
    import plotext

    times = [point.time.timestamp() for point in chart.points]
    values = [point.value for point in chart.points]
    # A value holds until the next one, so each change is a corner.
    corners = (
        [time for time in times for _ in "ab"][1:],
        [value for value in values for _ in "ab"][:-1],
    )
    figure = plotext.figure
    figure.plot_size(min(shutil.get_terminal_size().columns, 100), 14)
    figure.draw(figure.signal(*corners).lines())
    figure.ruler("x").ticks([times[0], times[-1]][: len(chart.time_labels)], chart.time_labels)
    figure.ruler("y").ticks(chart.levels, list(map(chart.value_format.format, chart.levels)))
    return (
        f"{chart.title}\n{figure.build().string(colorless=not sys.stdout.isatty())}".rstrip() + "\n"
    )


class LogLines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        if not self._as_json:
            return note(" ".join(self.format(record).splitlines()))
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "correlation_id": correlation_id() or None,
            "message": record.getMessage().removeprefix(f"[{correlation_id()}] "),
        }
        return print(msgspec.json.encode(line).decode(), file=sys.stderr)
