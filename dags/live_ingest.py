"""Keeps the live consumers running, in runs that follow one another. Unpause it to start them.

Pausing lets the current run finish; to stop at once, mark that run failed as well.
"""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from devstats.airflow import policy
from devstats.contracts.streams import DIMENSIONS, PRICES


# A consumer that has failed must come back by itself, long before its sibling's run ends.
@task(retries=100_000, retry_delay=timedelta(seconds=15))
def consume(what: str) -> None:
    from devstats.airflow import live_tasks

    live_tasks.consume(what)


with DAG(
    "live_ingest",
    doc_md=__doc__,
    tags={"devstats"},
    schedule="@continuous",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    max_active_runs=1,
    default_args=policy.EXPLAIN_FAILURES,
    is_paused_upon_creation=True,
):
    for what, streams in (("dimensions", DIMENSIONS), ("prices", [PRICES])):
        lineage = {"inlets": policy.topics(streams), "outlets": policy.tables(streams)}
        consume.override(task_id=what, **lineage)(what)
