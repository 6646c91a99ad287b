"""What the DAG files share. Light to import: parsing loads no driver."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, AssetAlias, ExceptionRetryPolicy, Param, RetryAction, RetryRule

from devstats.contracts.declaration import Stream
from devstats.errors import DevstatsError, Fatal
from devstats.runtime.environment import read_environment
from devstats.runtime.logs import log

DIMENSIONS_CONFIRMED = Asset("devstats_dimensions")
INCIDENTS = Asset("devstats_incidents")
LOADED_TABLES = AssetAlias("devstats_tables")
"""A mapped task learns its table only when it runs, and names it through this."""


def say_cause_and_fix(context: Any) -> None:
    """Airflow logs a traceback when a task fails. This makes our message the log's last lines."""
    if isinstance(error := context.get("exception"), DevstatsError):
        for line in str(error).splitlines():
            log.error("%s", line)


EXPLAIN_FAILURES = {
    "on_failure_callback": say_cause_and_fix,
    "on_retry_callback": say_cause_and_fix,
}
RETRY_UNLESS_FATAL = {
    **EXPLAIN_FAILURES,
    "retries": 3,
    "retry_delay": timedelta(seconds=15),
    "retry_policy": ExceptionRetryPolicy([RetryRule(Fatal, RetryAction.FAIL)]),
}


def topics(streams: Iterable[Stream]) -> list[Asset]:
    return [Asset(topic, group="topic") for s in streams for topic in read_environment().topics(s)]


def tables(streams: Iterable[Stream]) -> list[Asset]:
    return [Asset(f"{read_environment().database}.{s.table}", group="table") for s in streams]


def multi_select(
    streams: Iterable[Stream], description: str, default: list[str] | None = None
) -> Param:
    """It takes any name, since the mapping is not known when the DAG is parsed."""
    names = [stream.name for stream in streams]
    # The form shows chips only if there are `examples`.
    return Param(
        default or names,
        f"{description} Name a dimension that the mapping adds in the JSON below.",
        type="array",
        items={"type": "string"},
        examples=names,
        minItems=1,
        uniqueItems=True,
    )
