"""What must hold before a replay may be called a success."""

from collections.abc import Sequence
from dataclasses import replace

from devstats.clickhouse import dead_letters
from devstats.clickhouse.driver_errors import REFUSAL
from devstats.contracts.offsets import Mark, Marks
from devstats.errors import Fatal
from devstats.loader import unfilled
from devstats.loader.binding import Binding
from devstats.runs.plan import Range
from devstats.settings import Settings


def committed(binding: Binding, part: Range) -> Marks:
    """The broker's word on how far the range has been read, with the table's that it has rows."""
    marks = part.trusted(binding.marks(binding.replay_group, part.topic))
    binding.check_unchanged(part.topic, {mark.witness for mark in marks.values() if mark.witness})
    if unproven := sorted(part.starts.keys() - marks.keys()):
        raise Fatal(
            f"The commits of group {binding.replay_group} do not cover this run's range in "
            f"partitions {unproven}.\n"
            "Another run, or an operator, moved the group. Start a new run."
        )
    return marks


def check_all_read(part: Range, unread: list[str]) -> None:
    if unread:
        raise Fatal(
            f"Not all of {part.topic.name} could be read: {'; '.join(unread)}.\n"
            "What exists is loaded. Once the cause is gone or accepted, start a new run."
        )


def check_rejects(binding: Binding, part: Range, marks: Marks) -> None:
    """Counts what is open in the table, not what this try met, so a retry cannot turn green."""
    covered = {
        partition: replace(mark, since=part.starts[partition].since, offset=part.log[partition].end)
        for partition, mark in marks.items()
    }
    servers, name = binding.servers, binding.stream.name
    groups = dead_letters.in_range(servers.clickhouse, binding.source(part.topic), covered)
    rejected = sum(group.count for group in groups)
    records = sum(min(mark.records, mark.offset - mark.since) for mark in covered.values())
    if is_too_many(rejected, records, servers.settings):
        reasons = "; ".join(f"{group.count} x {group.reason}" for group in groups[:3])
        inspect = f"`devstats inspect {name} --suggest` shows how they are read. "
        look = "" if groups[0].reason.startswith(REFUSAL) else inspect
        raise Fatal(
            f"{rejected} of {records} records are open dead letters: {reasons}.\n{look}"
            "Fix the cause and start a new run, or accept the loss with `devstats dlq discard`."
        )


def check_columns(binding: Binding) -> list[str]:
    """Returns warnings of unfilled columns. Raises if the hierarchy cannot resolve."""
    found = unfilled.among(binding, unfilled.fill_rates(binding))
    if broken := [column for column in found if column.breaks_hierarchy]:
        raise Fatal(_unresolved(broken))
    return unfilled.describe(found)


def has_too_many(binding: Binding, ranges: Sequence[Range], rejected: int, records: int) -> bool:
    """The same limit for a reading of the whole log. Discarded dead letters do not count."""
    for part in ranges if rejected else ():
        whole = {
            partition: Mark(bounds.start, bounds.end) for partition, bounds in part.log.items()
        }
        source = binding.source(part.topic)
        discarded = dead_letters.in_range(binding.servers.clickhouse, source, whole, "discarded")
        rejected -= sum(group.count for group in discarded)
    return is_too_many(rejected, records, binding.servers.settings)


def is_too_many(rejected: int, records: int, settings: Settings) -> bool:
    """With the defaults: 11 of 1,099 are too many, and so are 10 of 19, but not 10 of 20."""
    share = settings.max_reject_share
    return rejected > records * (share if rejected > settings.max_rejects else max(share, 0.5))


def _unresolved(broken: Sequence[unfilled.Unfilled]) -> str:
    return (
        f"No row has a value in {', '.join(column.column for column in broken)}, though the "
        "records hold Guids that nothing reads, so the hierarchy cannot resolve.\n"
        f"{broken[0].advice}."
    )
