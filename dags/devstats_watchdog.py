"""Runs the checks of `devstats status`. Alerts once for each incident, and when it is over."""

from datetime import timedelta

from airflow.sdk import DAG, task

from devstats.airflow import policy
from devstats.runtime.environment import read_environment


@task(inlets=[policy.INCIDENTS], execution_timeout=timedelta(minutes=5))
def watch() -> None:
    from devstats.airflow import watchdog_task

    watchdog_task.watch()


with DAG(
    "devstats_watchdog",
    doc_md=__doc__,
    tags={"devstats"},
    schedule=timedelta(seconds=read_environment().watchdog_seconds),
    catchup=False,
    max_active_runs=1,
    default_args=policy.EXPLAIN_FAILURES,
    is_paused_upon_creation=False,
):
    watch()
