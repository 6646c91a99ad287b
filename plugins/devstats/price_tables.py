"""One object's prices as tables of plain text, which `prices` and the page both show."""

from devstats.clickhouse.object_prices import ObjectPrices
from devstats.text_table import TextTable


def hierarchy_table(found: ObjectPrices) -> TextTable:
    rows = [[level.dimension, level.name or "-", level.id or "-"] for level in found.hierarchy]
    return TextTable("Hierarchy", ["Level", "Name", "Id"], rows)


def history_table(found: ObjectPrices) -> TextTable:
    rows = [
        [
            str(point.version),
            f"{point.changed_at:%Y-%m-%d %H:%M}",
            f"{point.price:,}",
            f"{point.price_per_meter:,}",
            "-" if point.growth_percent is None else f"{point.growth_percent:+.2f}%",
            point.source,
        ]
        for point in found.history
    ]
    columns = ["Version", "Changed (UTC)", "Price", "Per m²", "Growth", "Source"]
    return TextTable("Price history", columns, rows)


def price_line(found: ObjectPrices) -> str:
    if found.current is None:
        return "The object has no price."
    currency = f" {found.history[-1].currency}" if found.history else ""
    return f"Current price: {found.current.price:,}{currency} (Version {found.current.version})."
