"""Compares each topic with its table, key by key, and alerts on a difference.

With `{"repair": true}` it rewrites the wrong rows. `DEVSTATS_VERIFY_SCHEDULE` schedules it.
"""

from airflow.sdk import DAG, Param, task

from devstats.airflow import policy
from devstats.contracts.streams import STREAMS
from devstats.environment import read_environment


@task
def verify() -> None:
    from devstats.airflow import standing_tasks

    standing_tasks.verify_tables()


with DAG(
    "dimension_verify",
    doc_md=__doc__,
    tags={"devstats"},
    schedule=read_environment().verify_schedule,
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=False,
    params={
        "dimensions": policy.multi_select([stream.name for stream in STREAMS], "What to verify."),
        "repair": Param(False, "Rewrite the wrong rows, then verify again.", type="boolean"),
    },
):
    verify()
