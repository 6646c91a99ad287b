"""Replays chessboard's upsert topics into the `dim_*` tables, then loads prices behind the gate.

To repair one dimension, trigger it with `{"dimensions": ["PropertyObject"]}`.
A failed replay can be cleared: it resumes from its committed offset.
"""

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, Param, chain, task, task_group

from devstats.airflow import deadline, failed_runs, policy
from devstats.contracts.start import FORMS
from devstats.contracts.streams import DIMENSIONS, PRICES
from devstats.runtime.environment import read_environment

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


@task(map_index_template=LABEL, outlets=[policy.LOADED_TABLES])
def replay(dimension: str, plan: Any) -> Any:
    return steps().replay(plan)


@task.sensor(map_index_template=LABEL, poke_interval=5, timeout=settings.deadline_seconds)
def wait_for_lag(dimension: str, plan: Any) -> Any:
    return steps().is_caught_up(plan)


@task(outlets=[policy.DIMENSIONS_CONFIRMED])
def confirm(names: Any, outlet_events: Any = None) -> None:
    outlet_events[policy.DIMENSIONS_CONFIRMED].extra = steps().confirm(names)


@task
def gate(names: Any) -> None:
    steps().pass_gate(names)


def stream_steps(name: str, topics: Any) -> None:
    plan = reset_offsets(dimension=name)
    replayed = replay.override(inlets=topics)(dimension=name, plan=plan)
    replayed >> wait_for_lag(dimension=name, plan=plan)


@task_group
def dimension(name: str) -> None:
    stream_steps(name, policy.topics(DIMENSIONS))


@task_group
def price_history() -> None:
    stream_steps(PRICES.name, policy.topics([PRICES]))


with DAG(
    "dimension_backfill",
    doc_md=__doc__,
    tags={"devstats"},
    schedule=None,
    is_paused_upon_creation=False,
    max_active_runs=1,
    dagrun_timeout=timedelta(seconds=settings.max_duration_seconds),
    deadline=deadline.after(settings.deadline_seconds),
    on_failure_callback=failed_runs.on_failure,
    default_args=policy.RETRY_UNLESS_FATAL,
    params={
        "dimensions": policy.multi_select(DIMENSIONS, "What to replay."),
        "from_offset": Param("earliest", f"One of: {FORMS}.", type=["string", "object", "null"]),
        "correlation_id": Param(None, "Default: the run id.", type=["null", "string"]),
        "prices": Param(
            None,
            "Whether to load prices afterwards.",
            # With "boolean" first, the form would show a switch, which has only two positions.
            type=["string", "boolean", "null"],
            enum=[None, True, False],
            values_display={
                "null": "if all dimensions are selected",
                "true": "always",
                "false": "never",
            },
        ),
    },
):
    names = check_conf()
    confirmed, opened = confirm(names), gate(names)
    chain(dimension.expand(name=names), confirmed, opened, price_history())
