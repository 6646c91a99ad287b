"""What a rebuild found and did."""

from devstats.rebuild.changes import FATES, Changes
from devstats.reports.blocks import Block, Table, number

ENDINGS = {
    "compared": (
        "Nothing was swapped. `devstats rebuild {0}`, with the same options, goes on from here."
    ),
    "swapped": "Swapped. `devstats rebuild {0} --undo` brings the former table back.",
    "undone": "The former table is in use again.",
}


def of_rebuild(results: list[Changes]) -> list[Block]:
    rows = [[c.stream, *(number(c.counts[fate]) for fate in FATES)] for c in results if c.counts]
    blocks: list[Block] = [Table("", ["Stream", *map(str.title, FATES)], rows)]
    for changes in results:
        columns = ", ".join(
            f"{name} ({count:,})" for name, count in changes.changed_columns.items()
        )
        views = ", ".join(changes.materialized_views)
        lines = [
            *([f"changed columns: {columns}"] if columns else []),
            *(f"{fate}, such as {', '.join(ids)}" for fate, ids in changes.examples.items()),
            *([f"these materialized views go on receiving its inserts: {views}"] if views else []),
            *(f"warning: {warning}." for warning in changes.warnings),
            ENDINGS[changes.outcome].format(changes.stream),
        ]
        blocks += [f"{changes.stream}: {line}" for line in lines]
    return blocks
