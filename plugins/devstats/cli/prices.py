import shutil
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from devstats.cli.options import Json
from devstats.errors import Fatal

if TYPE_CHECKING:
    from devstats.clickhouse.object_prices import Point


def prices(
    object_id: Annotated[str, typer.Argument(metavar="OBJECT_ID")], as_json: Json = False
) -> None:
    """Show one object's hierarchy and price history."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.clickhouse.object_prices import look_up
    from devstats.price_tables import hierarchy_table, history_table, price_line

    with session() as servers:
        found = look_up(servers.starting_up().clickhouse, object_id)
    if not found.is_known:
        raise Fatal(f"No snapshot and no price of object {found.id} is stored. Check the Id.")
    if as_json:
        return output.say_json(found)
    for table in (hierarchy_table(found), history_table(found)):
        if table.rows:
            output.say_table(table.columns, table.rows)
            output.say()
    if len(found.history) > 1:
        print(_chart(found.history))
    return output.say(price_line(found))


def _chart(history: "list[Point]") -> str:
    import plotext

    times = [point.changed_at for point in history]
    amounts = [float(point.price) for point in history]
    levels = sorted({min(amounts), (min(amounts) + max(amounts)) / 2, max(amounts)})
    ends = sorted({min(times), max(times)})
    figure = plotext.figure
    figure.plot_size(min(shutil.get_terminal_size().columns, 100), 14)
    figure.draw(figure.signal([time.timestamp() for time in times], amounts).lines())
    figure.ruler("x").ticks([end.timestamp() for end in ends], [f"{end:%Y-%m-%d}" for end in ends])
    figure.ruler("y").ticks(levels, [f"{level:,.0f}" for level in levels])
    return str(figure.build().string(colorless=not sys.stdout.isatty()))
