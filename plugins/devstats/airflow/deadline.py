"""The alert for a run that is late, sent in a way that the executor can bear."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from airflow.sdk import AsyncCallback, DeadlineAlert, DeadlineReference, SyncCallback

from devstats.airflow.alerts import alert


def after(seconds: int) -> DeadlineAlert:
    # A scheduler that hands a callback to an executor which cannot run one stops, and does so
    # again after each restart. The triggerer runs the other kind.
    callback = (
        SyncCallback(on_deadline) if _executor_runs_callbacks() else AsyncCallback(in_triggerer)
    )
    return DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(seconds=seconds), callback)


def on_deadline(context: dict[str, Any]) -> None:
    run = context["dag_run"]
    late = f"Run {run['dag_id']}/{run['dag_run_id']} is past its deadline"
    if run["state"] == "queued":
        alert("deadline", f"{late}, waiting for the lock. See the run ahead.")
    elif run["state"] == "running":
        advice = "See `devstats status` and the running task's log for what it waits for."
        alert("deadline", f"{late} and still running. {advice}")


async def in_triggerer(context: dict[str, Any]) -> None:
    await asyncio.to_thread(on_deadline, context)


def _executor_runs_callbacks() -> bool:
    # Whatever keeps us from knowing, the triggerer is the safe choice.
    with suppress(Exception):
        from airflow.executors.executor_loader import ExecutorLoader

        executor, _ = ExecutorLoader.import_default_executor_cls()
        return any(kind.name == "EXECUTE_CALLBACK" for kind in executor.supported_workload_types)
    return False
