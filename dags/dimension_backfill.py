"""Replays chessboard's upsert topics into the `dim_*` tables, then loads prices behind the gate.

To repair one dimension, trigger it with `{"dimensions": ["PropertyObject"]}`.
A failed replay can be cleared: it resumes from its committed offset.
"""

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, DeadlineAlert, DeadlineReference, Param, SyncCallback, task, task_group

from devstats.airflow import alerts, policy
from devstats.contracts.start import FORMS
from devstats.contracts.streams import DIMENSIONS, PRICES
from devstats.environment import read_environment

LABEL = "{{ task.op_kwargs['dimension'] }}"
settings = read_environment()


def steps() -> Any:
    """Imported when a task runs, so that parsing loads no driver."""
    from devstats.airflow import backfill_tasks

    return backfill_tasks


@task
def check_conf() -> Any:
    return steps().check_conf()


@task(map_index_template=LABEL)
def reset_offsets(dimension: str) -> Any:
    return steps().reset_offsets(dimension)


@task(map_index_template=LABEL)
def replay(dimension: str, plan: Any) -> Any:
    return steps().replay(plan)


@task.sensor(map_index_template=LABEL, poke_interval=5, timeout=settings.deadline_seconds)
def wait_for_lag(dimension: str, plan: Any) -> Any:
    return steps().is_caught_up(plan)


@task(outlets=[policy.DIMENSIONS_CONFIRMED])
def confirm(outlet_events: Any = None) -> None:
    outlet_events[policy.DIMENSIONS_CONFIRMED].extra = steps().confirm()


@task
def gate() -> None:
    steps().pass_gate()


def stream_steps(name: str) -> None:
    plan = reset_offsets(dimension=name)
    replay(dimension=name, plan=plan) >> wait_for_lag(dimension=name, plan=plan)


with DAG(
    "dimension_backfill",
    doc_md=__doc__,
    tags={"devstats"},
    schedule=None,
    is_paused_upon_creation=False,
    max_active_runs=1,
    dagrun_timeout=timedelta(seconds=settings.max_duration_seconds),
    deadline=DeadlineAlert(
        DeadlineReference.DAGRUN_QUEUED_AT,
        timedelta(seconds=settings.deadline_seconds),
        SyncCallback(alerts.on_deadline),
    ),
    on_failure_callback=alerts.on_failure,
    default_args=policy.RETRY_UNLESS_FATAL,
    params={
        "dimensions": policy.multi_select([d.name for d in DIMENSIONS], "What to replay."),
        "from_offset": Param("earliest", f"One of: {FORMS}.", type=["string", "object", "null"]),
        "correlation_id": Param(None, "Default: the run id.", type=["null", "string"]),
        "prices": Param(
            None,
            "Left untouched, prices load only when all dimensions are selected.",
            type=["null", "boolean"],
        ),
    },
):
    dimensions = task_group(group_id="dimension")(stream_steps).expand(name=check_conf())
    price_history = task_group(group_id="price_history")(stream_steps)(PRICES.name)
    dimensions >> confirm() >> gate() >> price_history
