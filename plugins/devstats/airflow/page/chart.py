"""The price growth chart, as inline SVG. Only numbers and dates go into it."""

import pygal
from markupsafe import Markup
from pygal.style import Style

from devstats.clickhouse.object_prices import Point

MAX_POINTS_WITH_DOTS = 200


def growth_chart(history: list[Point]) -> Markup:
    chart = pygal.DateTimeLine(
        width=960,
        height=300,
        # The page's own style sheet colours it, in either theme; pygal's script is remote.
        css=[],
        style=Style(label_font_size=11, major_label_font_size=11),
        js=[],
        show_legend=False,
        show_dots=len(history) <= MAX_POINTS_WITH_DOTS,
        dots_size=4,
        max_scale=6,
        truncate_label=-1,
        margin_right=50,
        value_formatter=lambda price: f"{price:,.0f}",
        x_value_formatter=lambda time: f"{time:%Y-%m-%d}",
        disable_xml_declaration=True,
    )
    chart.add("Price", sorted((point.changed_at, float(point.price)) for point in history))
    return Markup(chart.render(is_unicode=True))
