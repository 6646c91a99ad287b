"""What verify found."""

from collections.abc import Iterator

from devstats.reports.blocks import Block, Table, number
from devstats.verify.verdict import FAULTS, Verdict


def of_verify(verdicts: list[Verdict]) -> list[Block]:
    kinds = ("equal", *FAULTS, "unlogged")
    rows = [[v.stream, *(number(v.counts[kind]) for kind in kinds)] for v in verdicts]
    blocks: list[Block] = [Table("", ["Stream", *map(str.title, kinds)], rows)]
    for verdict in verdicts:
        remarks = {
            "rows rewritten": verdict.repaired,
            "rows from records after the frozen end": verdict.counts["later"],
            "ids with conflicting records, of which either may stand": verdict.counts["conflict"],
            "records that give no row (see `devstats dlq list`)": verdict.rejected,
        }
        lines = [f"{remark}: {count:,}" for remark, count in remarks.items() if count]
        lines += verdict.warnings + [f"could not read {part}" for part in verdict.unread]
        blocks += [f"{verdict.stream}: {line}" for line in [*lines, *verdict.examples]]
    return [*blocks, *conclusion(verdicts)]


def conclusion(verdicts: list[Verdict]) -> list[str]:
    doubts = list(_doubts(verdicts))
    if faulty := [verdict for verdict in verdicts if not verdict.is_clean]:
        return ["The tables differ from the log.", *(f"{v}. {v.advice}" for v in faulty), *doubts]
    return ["No difference was found.", *doubts] if doubts else ["The tables match the log."]


def _doubts(verdicts: list[Verdict]) -> Iterator[str]:
    if unlogged := {v.stream: v.counts["unlogged"] for v in verdicts if v.counts["unlogged"]}:
        yield (
            f"Verify cannot vouch for {sum(unlogged.values()):,} rows of {', '.join(unlogged)}: "
            "the log has no record of them. Retention may have taken it, or there never was one. "
            "`--list` names them, and `devstats rebuild --drop-unlogged` removes them."
        )
    if rejected := sum(verdict.rejected for verdict in verdicts):
        yield f"Verify cannot vouch for {rejected:,} records that give no row."
