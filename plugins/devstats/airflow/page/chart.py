"""A chart's geometry, in percent of its box. Its labels are HTML, so they never shrink with it."""

from dataclasses import dataclass

from devstats.reports.blocks import Chart

# The last value is drawn onwards this far, since it still holds.
TAIL = 3


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Drawing:
    path: str
    points: list[Mark]
    levels: list[Mark]


def draw(chart: Chart) -> Drawing:
    first, span = chart.points[0].time, chart.points[-1].time - chart.points[0].time
    low, high = chart.levels[0], chart.levels[-1]

    def y(value: float) -> float:
        return round((high - value) / (high - low) * 100, 2) if high > low else 50

    points = [
        Mark(round((p.time - first) / span * (100 - TAIL), 2) if span else 0, y(p.value), p.label)
        for p in chart.points
    ]
    steps = "".join(f"H{point.x}V{point.y}" for point in points[1:])
    levels = [Mark(0, y(level), chart.value_format.format(level)) for level in chart.levels]
    return Drawing(f"M0 {points[0].y}{steps}H100", points, levels)
