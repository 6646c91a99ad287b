"""What a rebuild found and did."""

from collections.abc import Iterator

from devstats.rebuild.changes import FATES, Changes
from devstats.reports.blocks import Block, Table, number

ENDINGS = {
    "compared": "Nothing was swapped. "
    "`devstats rebuild {0}`, with the same options, goes on from here.",
    "swapped": "Swapped. `devstats rebuild {0} --undo` brings the former table back.",
    "undone": "The former table is in use again.",
}


def of_rebuild(results: list[Changes]) -> list[Block]:
    rows = [[c.stream, *(number(c.counts[fate]) for fate in FATES)] for c in results if c.counts]
    remarks = [f"{changes.stream}: {line}" for changes in results for line in _remarks(changes)]
    return [Table("", ["Stream", *map(str.title, FATES)], rows), *remarks]


def _remarks(changes: Changes) -> Iterator[str]:
    if columns := [f"{name} ({count:,})" for name, count in changes.changed_columns.items()]:
        yield f"changed columns: {', '.join(columns)}"
    for fate, ids in changes.examples.items():
        yield f"{fate}, such as {', '.join(ids)}"
    if views := changes.materialized_views:
        yield f"these materialized views go on receiving its inserts: {', '.join(views)}"
    for warning in changes.warnings:
        yield f"warning: {warning}."
    yield ENDINGS[changes.outcome].format(changes.stream)
