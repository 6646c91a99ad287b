"""What must hold before a replay may be called a success."""

from devstats.clickhouse import dead_letters
from devstats.contracts.offsets import Marks
from devstats.errors import Fatal
from devstats.plan import Plan, group_marks
from devstats.servers import Servers
from devstats.settings import Settings


def committed(servers: Servers, plan: Plan) -> Marks:
    """The broker's word on how far the plan's range has been read without a break."""
    servers.check_unchanged(plan.stream, plan.topic, plan.origin)
    group = servers.settings.replay_group(plan.stream)
    marks = plan.trusted(group_marks(servers, group, plan.topic, plan.origin))
    if unproven := sorted(plan.starts.keys() - marks.keys()):
        raise Fatal(
            f"The commits of group {group} do not cover this run's range in partitions {unproven}."
            "\nReplay again: another run, or an operator, has moved the group."
        )
    return marks


def check_all_read(plan: Plan, unread: list[str]) -> None:
    if unread:
        raise Fatal(
            f"Not all of {plan.topic.name} could be read: {'; '.join(unread)}.\n"
            "What exists is loaded. Once the cause is gone or accepted, start a new run."
        )


def check_rejects(servers: Servers, plan: Plan, marks: Marks) -> None:
    """Counts what is open in the table, not what this try met, so a retry cannot turn green."""
    covered = {
        partition: mark._replace(since=plan.starts[partition].since, offset=plan.log[partition].end)
        for partition, mark in marks.items()
    }
    groups = dead_letters.in_range(servers.clickhouse, plan.source, covered)
    rejected = sum(group.count for group in groups)
    records = sum(min(mark.records, mark.offset - mark.since) for mark in covered.values())
    if is_too_many(rejected, records, servers.settings):
        reasons = "; ".join(f"{group.count} x {group.reason}" for group in groups[:3])
        raise Fatal(
            f"{rejected} of {records} records are open dead letters: {reasons}.\n"
            f"Fix the cause and run `devstats dlq replay --stream {plan.dimension}`, "
            "or accept the loss with `devstats dlq discard`."
        )


def is_too_many(rejected: int, records: int, settings: Settings) -> bool:
    share = settings.max_reject_share
    return rejected > records * (share if rejected > settings.max_rejects else max(share, 0.5))
