"""Replays each chosen stream into a new table, compares the two, and swaps them with no downtime.

With `{"swap": false}` it stops after the comparison, which is in the task's log and its XCom.
With `{"undo": true}` it swaps the former tables back. A cleared task goes on where it stopped.
"""

from typing import Any

from airflow.sdk import DAG, Param, task

from devstats.airflow import failed_runs, policy
from devstats.contracts.streams import STREAMS


@task
def check_conf() -> list[str]:
    from devstats.airflow import table_tasks

    return table_tasks.streams_to_rebuild()


# One at a time, since each swap rewrites the stored mapping and the views.
@task(
    map_index_template="{{ task.op_kwargs['stream'] }}",
    max_active_tis_per_dag=1,
    inlets=policy.topics(STREAMS),
    outlets=[policy.LOADED_TABLES],
)
def rebuild(stream: str) -> Any:
    from devstats.airflow import table_tasks

    return table_tasks.rebuild_table(stream)


with DAG(
    "dimension_rebuild",
    doc_md=__doc__,
    tags={"devstats"},
    schedule=None,
    max_active_runs=1,
    is_paused_upon_creation=False,
    on_failure_callback=failed_runs.on_failure,
    default_args=policy.RETRY_UNLESS_FATAL,
    params={
        "streams": policy.multi_select(STREAMS, "What to rebuild.", default=["PropertyObject"]),
        "swap": Param(True, "Off: stop after the comparison.", type="boolean"),
        "drop_unlogged": Param(False, "Leave behind the rows that the log lacks.", type="boolean"),
        "undo": Param(False, "Swap the former tables back.", type="boolean"),
    },
):
    rebuild.expand(stream=check_conf())
