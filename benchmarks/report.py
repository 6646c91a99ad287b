"""Markdown tables on stdout, and the chart."""

from statistics import median

import pygal
from pygal.style import Style


def spread(values, digits=0):
    """The median, and the range if there is one."""
    middle = f"{median(values):,.{digits}f}"
    if len(values) == 1:
        return middle
    return f"{middle} ({min(values):,.{digits}f}–{max(values):,.{digits}f})"


def table(title, columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    print(
        f"\n### {title}\n",
        *(f"| {' | '.join(map(str, line))} |" for line in lines),
        sep="\n",
        flush=True,
    )


def chart(path, rates):
    """`rates` is by loader, then by workload."""
    colours = ("#0165c2", "#7c8595", "#5aaeff", "#b4bbc7", "#a8d2ff", "#c2570c", "#dde2ea")
    bars = pygal.Bar(
        title="Thousand records a second",
        width=900,
        height=380,
        js=[],
        print_values=True,
        print_values_position="top",
        legend_at_bottom=True,
        legend_at_bottom_columns=3,
        truncate_legend=-1,
        style=Style(
            colors=colours, background="#fff", font_family="sans-serif", value_font_size=12
        ),
    )
    for loader, by_workload in rates.items():
        bars.x_labels = list(by_workload)
        bars.add(loader, [round(rate) for rate in by_workload.values()])
    bars.render_to_file(str(path))
