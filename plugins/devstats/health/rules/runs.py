"""Findings from the ledger and the lease."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from devstats.clickhouse.ledger import WHOLE_RUN, Entry
from devstats.contracts.mapping import Mapping
from devstats.contracts.streams import PRICES
from devstats.health.model import Finding, Health, dag_of
from devstats.settings import Settings

# Between two tasks of a run, nobody holds the lease.
ABANDONED_AFTER = timedelta(minutes=10)
UNFINISHED = ("started", "replayed", "failed", "stopped")
DIFFERENCES = ("differs", "needs-rebuild", "unreadable")


def failures(health: Health, mapping: Mapping) -> Iterator[Finding]:
    """A failure stands until a later run has done that work."""
    known = {WHOLE_RUN, *(stream.name for stream in mapping.streams)}
    failed = [
        entry
        for number, entry in enumerate(health.runs)
        if entry.dimension in known
        and _has_failed(entry, health)
        and not any(_takes_over(later, entry) for later in health.runs[:number])
    ]
    for run_id in dict.fromkeys(entry.run_id for entry in failed):
        entries = [entry for entry in reversed(failed) if entry.run_id == run_id]
        names = [entry.dimension for entry in entries if entry.dimension != WHOLE_RUN]
        errors = [entry.error for entry in entries if entry.error]
        cause = errors[0].splitlines()[0] if errors else "Its process ended without a word."
        what = f"did not confirm {', '.join(names)}" if names else "failed"
        last_at = max(entry.recorded_at or health.checked_at for entry in entries)
        finding = Finding(
            "run-failed",
            f"Run {run_id} {what}. {cause}",
            "",
            subject=run_id,
            extent=(int(last_at.timestamp()),),
        )
        yield _with_rerun(finding, entries[0], names, mapping)


def differences(health: Health) -> Iterator[Finding]:
    for number, entry in enumerate(health.runs):
        if entry.outcome in DIFFERENCES and not any(
            _mends(later, entry) for later in health.runs[:number]
        ):
            found, _, advice = entry.error.partition("\n")
            can_repair = entry.outcome == "differs"
            yield Finding(
                "tables-differ",
                f"Verify run {entry.run_id} found differences. {found}.",
                advice,
                subject=entry.dimension,
                items=(entry.run_id,),
                dag="dimension_verify" if can_repair else None,
                conf={"dimensions": [entry.dimension], "repair": True} if can_repair else {},
            )


def long_lease(health: Health, settings: Settings) -> Iterator[Finding]:
    if (claim := health.lease) and claim.held_seconds > settings.max_duration_seconds:
        yield Finding(
            "lease-too-long",
            f"Run {claim.run_id} ({claim.holder}) has held the lease "
            f"for {claim.held_seconds:.0f} s.",
            "See what it waits for. Stopping that process frees the lease and loses nothing.",
        )


def _has_failed(entry: Entry, health: Health) -> bool:
    if entry.outcome not in UNFINISHED or (health.lease and health.lease.run_id == entry.run_id):
        return False
    silent_for = health.checked_at - (entry.recorded_at or health.checked_at)
    return entry.outcome in ("failed", "stopped") or silent_for > ABANDONED_AFTER


def _takes_over(later: Entry, failed: Entry) -> bool:
    if failed.dimension == WHOLE_RUN:
        is_a_result = later.outcome not in UNFINISHED or later.dimension == WHOLE_RUN
        return later.job == failed.job and is_a_result
    is_a_full_load = failed.job == "backfill" and later.outcome == "confirmed"
    return later.dimension == failed.dimension and (later.job == failed.job or is_a_full_load)


def _mends(later: Entry, verified: Entry) -> bool:
    if later.dimension != verified.dimension or later.outcome in UNFINISHED:
        return False
    if later.job == "verify":
        return True
    if (later.job, later.outcome) == ("rebuild", "confirmed"):
        # A rebuild keeps an invented fact unless it is told otherwise.
        return (verified.dimension, verified.outcome) != (PRICES.name, "needs-rebuild")
    # Only a replay that read the whole log, and did not resume, has rewritten every row.
    has_read_all = later.from_log_start and later.read >= verified.read
    return verified.outcome == "differs" and later.outcome == "confirmed" and has_read_all


def _with_rerun(finding: Finding, entry: Entry, names: list[str], mapping: Mapping) -> Finding:
    """A new run always helps once the cause is gone. Clearing a task does not."""
    dag, dimensions = dag_of(entry.run_id), [name for name in names if name != mapping.prices.name]
    parameter = "streams" if entry.job == "rebuild" else "dimensions"
    conf: dict[str, object] = {parameter: names} if names else {}
    if entry.job == "backfill" and dimensions != names:
        # Only the DAG loads prices, and it needs at least one dimension.
        dag = "dimension_backfill"
        conf = {"dimensions": dimensions or [mapping.dimensions[0].name], "prices": True}
    # The ledger does not keep options, and a rebuild without its `--undo` or `--no-swap` would
    # do something else.
    options = " Give it the options that it had." if entry.job == "rebuild" else ""
    if dag:
        with_conf = f" with conf {json.dumps(conf)}" if conf else " again"
        action = f"Remove the cause, then trigger {dag}{with_conf}.{options}"
        return replace(finding, action=action, dag=dag, conf=conf)
    command = " ".join(["devstats", entry.job, *names])
    return replace(finding, action=f"Remove the cause, then run `{command}`.{options}")
