"""What needs attention, and what to do about it. No I/O."""

from collections.abc import Iterator
from datetime import timedelta

from devstats.clickhouse.ledger import Entry
from devstats.contracts.streams import PRICES
from devstats.health.model import Finding, Health, StreamHealth, is_dag_run, repair_conf
from devstats.settings import Settings

# Between two tasks of a run, nobody holds the lease.
ABANDONED_AFTER = timedelta(minutes=10)


def findings(health: Health, settings: Settings) -> list[Finding]:
    rules = (_failed_runs, _lease, _lateness, _insert_errors, _losses, _dead_letters, _gaps)
    return [finding for rule in rules for finding in rule(health, settings)]


def _failed_runs(health: Health, _: Settings) -> Iterator[Finding]:
    latest = {entry.dimension: entry for entry in reversed(health.runs)}
    unfinished = [entry for entry in latest.values() if _has_failed(entry, health)]
    for run_id in dict.fromkeys(entry.run_id for entry in unfinished):
        entries = [entry for entry in unfinished if entry.run_id == run_id]
        names = [entry.dimension for entry in entries]
        errors = [entry.error for entry in entries if entry.error]
        cause = errors[0].splitlines()[0] if errors else "Its process ended without a word."
        dimensions = " ".join(name for name in names if name != PRICES.name)
        resume = (
            f"run `devstats backfill {dimensions} --from committed`" if dimensions else "rerun it"
        )
        yield Finding(
            "run-failed",
            f"Run {run_id} did not confirm {', '.join(names)}. {cause}",
            f"Remove the cause, then {'clear the failed task' if is_dag_run(run_id) else resume}.",
            subject=run_id,
        )


def _has_failed(entry: Entry, health: Health) -> bool:
    if entry.outcome == "confirmed" or (health.lease and health.lease.run_id == entry.run_id):
        return False
    silent_for = health.checked_at - (entry.recorded_at or health.checked_at)
    return entry.outcome in ("failed", "stopped") or silent_for > ABANDONED_AFTER


def _lease(health: Health, settings: Settings) -> Iterator[Finding]:
    if (claim := health.lease) and claim.held_seconds > settings.max_duration_seconds:
        yield Finding(
            "lease-too-long",
            f"Run {claim.run_id} ({claim.holder}) has held the lease "
            f"for {claim.held_seconds:.0f} s.",
            "See what it waits for. Stopping that process frees the lease and loses nothing.",
        )


def _lateness(health: Health, settings: Settings) -> Iterator[Finding]:
    prices = [state for state in health.streams if state.name == PRICES.name]
    dimensions = [state for state in health.streams if state.name != PRICES.name]
    for kind, what, states, limit in (
        ("dimensions-late", "dimensions", dimensions, settings.dimension_late_seconds),
        ("prices-late", "prices", prices, settings.price_late_seconds),
    ):
        if late := [state for state in states if (state.late_seconds or 0) > limit]:
            stopped = any(state.consumer == "stopped" for state in late)
            yield Finding(
                kind,
                f"Records are unread for over {limit} s: {'; '.join(map(_backlog, late))}.",
                f"Start the consumer: unpause live_ingest, or run `devstats consume {what}`."
                if stopped
                else "If the lag is not falling, read the consumer's log, or start another copy.",
            )


def _backlog(state: StreamHealth) -> str:
    return f"{state.name} ({state.consumer}, lag {state.lag}, oldest {state.late_seconds:.0f} s)"


def _insert_errors(health: Health, _: Settings) -> Iterator[Finding]:
    if errors := [trouble for trouble in health.troubles if trouble.kind == "insert-errors"]:
        yield Finding(
            "insert-errors",
            f"Inserts failed for {', '.join(e.stream for e in errors)}, "
            f"last at {max(e.last_at for e in errors):%H:%M:%S} UTC: {errors[0].last_error}",
            "Remove the cause in ClickHouse. Consumers retry by themselves; nothing is lost.",
        )


def _losses(health: Health, _: Settings) -> Iterator[Finding]:
    losses = {
        state.name: f"Retention has removed {state.overtaken_by} unread offsets."
        for state in health.streams
        if state.overtaken_by
    } | {t.stream: t.last_error for t in health.troubles if t.kind == "records-lost"}
    for stream, loss in losses.items():
        yield Finding(
            "records-lost",
            f"{stream}: {loss}",
            "Ask chessboard to publish again from when the consumer stopped. Lengthen retention.",
            subject=stream,
        )


def _dead_letters(health: Health, _: Settings) -> Iterator[Finding]:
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


def _gaps(health: Health, settings: Settings) -> Iterator[Finding]:
    for gap in health.gaps:
        yield Finding(
            "dimension-gaps",
            f"Missing {gap.dimension} ids: {gap.count}, such as {gap.ids[0]}. "
            f"Likely cause: {_likely_cause(gap.dimension, health)}.",
            f"Trigger dimension_backfill with conf {repair_conf(gap.dimension)}.",
            subject=gap.dimension,
            items=tuple(gap.ids),
            grace_seconds=settings.gap_seconds,
            needs_attention=gap.overdue > 0,
        )


def _likely_cause(dimension: str, health: Health) -> str:
    state = next((s for s in health.streams if s.name == dimension), StreamHealth(dimension))
    if health.gate and dimension in health.gate.unconfirmed:
        return "the dimension was never backfilled"
    if any(group.stream == dimension for group in health.dead_letters):
        return "their snapshots are dead letters"
    if state.lag and (state.consumer != "running" or (state.late_seconds or 0) > 10):
        return f"their snapshots are unread (the consumer is {state.consumer}, lag {state.lag})"
    if health.gate and any(w.startswith(f"{dimension}:") for w in health.gate.warnings):
        return "the log did not hold their snapshots, so chessboard must publish them again"
    return "rows were deleted, or chessboard has not published them"
