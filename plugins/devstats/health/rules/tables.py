"""Findings about what the tables hold."""

from collections.abc import Iterator

from devstats.clickhouse.ledger import Entry
from devstats.clickhouse.table_stats import Gap
from devstats.contracts.mapping import Mapping
from devstats.health.model import Finding, Health, repair_conf
from devstats.settings import Settings

ANOMALY_ADVICE = {
    "broken-chain": "An event is missing: look among the dead letters, or ask chessboard for it.",
    "conflict": "Two events of one Version differ, and the first stands. Tell chessboard.",
    "other-tenant": "An event names another tenant than its object, and moves no price. "
    "Tell chessboard.",
    "currency-changed": "The object has no growth figure across the change.",
}


def lost_rows(health: Health, mapping: Mapping) -> Iterator[Finding]:
    for stream in mapping.streams:
        state = health.stream(stream.name)
        loads = _confirmed(health, stream.name)
        # Kafka forgets an idle group's commits, but the ledger remembers that rows were written.
        is_emptied = state.rows == 0 and bool(loads and loads[0].written)
        if state.has_lost_rows or is_emptied:
            is_history = stream.kind.is_history
            command = f"verify {stream.name} --repair" if is_history else f"backfill {stream.name}"
            yield Finding(
                "rows-lost",
                f"Table {stream.table} no longer has rows that were loaded into it.",
                f"Run `devstats {command}`. If that does not clear this, the log no longer has "
                "them: ask chessboard to publish them again.",
                subject=stream.name,
                dag="dimension_verify" if is_history else "dimension_backfill",
                conf={"dimensions": [stream.name]} | ({"repair": True} if is_history else {}),
            )


def dead_letters(health: Health) -> Iterator[Finding]:
    for stream in dict.fromkeys(group.stream for group in health.dead_letters):
        groups = [group for group in health.dead_letters if group.stream == stream]
        newest = max(groups, key=lambda group: group.last_rejected_at)
        yield Finding(
            "dead-letters",
            f"Open dead letters in {stream}: {sum(group.count for group in groups)}. "
            f"The newest: {newest.reason}.",
            "See `devstats dlq list`. Fix the cause and `devstats dlq replay`, or discard them.",
            subject=stream,
            items=(str(health.dead_letters_ever.get(stream)),),
        )


def unfilled_columns(health: Health) -> Iterator[Finding]:
    for state in (state for state in health.streams if state.unfilled):
        columns = ", ".join(one.column for one in state.unfilled)
        yield Finding(
            "unfilled-columns",
            f"{state.name}: no row has a value in {columns}.",
            " ".join(dict.fromkeys(f"{one.advice}." for one in state.unfilled)),
            subject=state.name,
            needs_attention=any(one.needs_attention for one in state.unfilled),
        )


def gaps(health: Health, settings: Settings) -> Iterator[Finding]:
    for gap in health.gaps:
        cause, action = _cause_and_cure(gap, health)
        backfill = f"Trigger dimension_backfill with conf {repair_conf(gap.dimension)}."
        yield Finding(
            "dimension-gaps",
            f"Missing {gap.dimension} ids: {gap.count}, such as {gap.ids[0]}. "
            f"Likely cause: {cause}.",
            action or backfill,
            subject=gap.dimension,
            items=tuple(gap.ids),
            grace_seconds=settings.gap_seconds,
            needs_attention=gap.overdue > 0,
            # An acknowledgement holds until a number here grows. Any change of the hash makes one
            # of these two grow, so it holds only for the very same overdue ids.
            extent=(gap.fingerprint, -gap.fingerprint),
            dag=None if action else "dimension_backfill",
            conf={} if action else {"dimensions": [gap.dimension]},
        )


def anomalies(health: Health) -> Iterator[Finding]:
    for found in health.anomalies:
        yield Finding(
            "price-anomalies",
            f"Price anomalies of kind {found.kind}: {found.count}, such as object {found.example}. "
            "The view price_anomalies lists them.",
            f"{ANOMALY_ADVICE[found.kind]} "
            f"To accept them, run `devstats ack price-anomalies {found.kind}`.",
            subject=found.kind,
            items=(str(found.count),),
            extent=(found.count, int(found.newest.timestamp() * 1000)),
        )


def _confirmed(health: Health, stream: str) -> list[Entry]:
    return [run for run in health.runs if run.dimension == stream and run.outcome == "confirmed"]


def _cause_and_cure(gap: Gap, health: Health) -> tuple[str, str | None]:
    """With no cure of its own, a backfill is the one."""
    state = health.stream(gap.dimension)
    if gap.dead_lettered * 2 >= len(gap.ids):
        cure = (
            f"See `devstats dlq list --stream {gap.dimension}`. "
            "Fix the cause and `devstats dlq replay`."
        )
        return "their snapshots are dead letters", cure
    loads = [load for load in _confirmed(health, gap.dimension) if load.from_log_start]
    if not loads:
        return "the dimension was never backfilled", None
    if state.has_lost_rows:
        return "rows were deleted", None
    if state.lag and (state.consumer != "running" or (state.late_seconds or 0) > 10):
        consumer = f"the consumer is {state.consumer}, lag {state.lag}"
        return f"their snapshots are unread ({consumer})", None
    if any("the log" in warning for warning in loads[0].warnings):
        return "the log did not hold their snapshots", "Ask chessboard to publish them again."
    return "rows were deleted, or chessboard has not published them", None
