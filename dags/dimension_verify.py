"""Compares each topic with its table, key by key. A difference fails the run.

With `{"repair": true}` it rewrites the wrong rows. `DEVSTATS_VERIFY_SCHEDULE` schedules it.
"""

from airflow.sdk import DAG, Param, task

from devstats.airflow import failed_runs, policy
from devstats.contracts.streams import STREAMS
from devstats.runtime.environment import read_environment


@task(inlets=[*policy.topics(STREAMS), *policy.tables(STREAMS)])
def verify() -> None:
    from devstats.airflow import table_tasks

    table_tasks.verify_tables()


with DAG(
    "dimension_verify",
    doc_md=__doc__,
    tags={"devstats"},
    schedule=read_environment().verify_schedule,
    catchup=False,
    max_active_runs=1,
    default_args=policy.EXPLAIN_FAILURES,
    on_failure_callback=failed_runs.on_failure,
    is_paused_upon_creation=False,
    params={
        "dimensions": policy.multi_select(STREAMS, "What to verify."),
        "repair": Param(False, "Rewrite the wrong rows, then verify again.", type="boolean"),
    },
):
    verify()
