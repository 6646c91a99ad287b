"""The table `acknowledgements`: the findings that an operator has closed, and their extent."""

from collections.abc import Sequence

from devstats.clickhouse.database import Database


def record(database: Database, finding: str, extent: Sequence[int]) -> None:
    database.insert_row("acknowledgements", {"Finding": finding, "Extent": extent})


def read(database: Database) -> dict[str, list[int]]:
    rows = database.select(dict, "SELECT Finding, Extent FROM $db.acknowledgements FINAL")
    return {row["Finding"]: row["Extent"] for row in rows}
