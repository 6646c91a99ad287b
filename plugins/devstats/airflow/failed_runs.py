"""Puts a DAG's failed run in the ledger, so that `status` knows of it even if no task reached it.

The plugin imports this in every Airflow process, so the drivers are imported late.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from airflow.sdk import Variable, get_current_context

from devstats.errors import DevstatsError

if TYPE_CHECKING:
    from devstats.clickhouse.ledger import Entry, Job

JOBS: dict[str, Job] = {
    "dimension_backfill": "backfill",
    "dimension_verify": "verify",
    "dimension_rebuild": "rebuild",
}
BY_HAND = "It was marked failed by hand."
# While ClickHouse is away, the last failure waits in this Variable for the watchdog.
WAITING = "devstats_unrecorded_failure"


@dataclass(frozen=True)
class FailedRun:
    dag_id: str
    run_id: str
    cause: str

    @property
    def name(self) -> str:
        return f"{self.dag_id}/{self.run_id}"


def on_failure(context: Any) -> None:
    """The DAGs' failure callback."""
    from devstats.airflow.alerts import alert

    timed_out = context.get("reason") == "timed_out"
    cause = "It passed its maximum duration." if timed_out else "Its failed task's log says why."
    run = FailedRun(context["dag_run"].dag_id, context["dag_run"].run_id, cause)
    if (entries := record(run)) is None:
        Variable.set(WAITING, vars(run), serialize_json=True)
    failed = [entry for entry in entries or () if entry.outcome in ("failed", "stopped")]
    # A verify that found differences is a finding, of which the watchdog alerts.
    if failed or not entries:
        causes = [f"{e.dimension}: {e.error.splitlines()[0]}".removeprefix(": ") for e in failed]
        advice = "Remove the cause, then trigger a new run."
        alert("run-failed", f"Run {run.name} failed. {' '.join(causes or [cause])} {advice}")


def record(run: FailedRun) -> list[Entry] | None:
    """The entries with an error that the run had already; None if the ledger is out of reach."""
    from devstats.airflow.connections import connect
    from devstats.clickhouse import ledger

    with suppress(DevstatsError):
        database = connect().retrying_for(0).clickhouse
        entries = [entry for entry in ledger.of_run(database, run.name).values() if entry.error]
        if not entries:
            whole = ledger.Entry(
                run.name, run.name, ledger.WHOLE_RUN, "failed", JOBS[run.dag_id], error=run.cause
            )
            ledger.record(database, whole)
        return entries
    return None


@contextmanager
def recorded_with_its_cause() -> Iterator[None]:
    """For a task that may fail before it has an entry: only the task knows why."""
    try:
        yield
    except DevstatsError as error:
        context = get_current_context()
        record(FailedRun(context["dag"].dag_id, context["run_id"], str(error)))
        raise


def record_waiting() -> None:
    if (waiting := Variable.get(WAITING, None, deserialize_json=True)) and record(
        FailedRun(**waiting)
    ) is not None:
        Variable.delete(WAITING)
