"""What the DAG files share. Light to import: parsing loads no driver."""

from datetime import timedelta

from airflow.sdk import Asset, ExceptionRetryPolicy, Param, RetryAction, RetryRule

from devstats.errors import Fatal

DIMENSIONS_CONFIRMED = Asset("devstats_dimensions")
INCIDENTS = Asset("devstats_incidents")

RETRY_UNLESS_FATAL = {
    "retries": 3,
    "retry_delay": timedelta(seconds=15),
    "retry_policy": ExceptionRetryPolicy([RetryRule(Fatal, RetryAction.FAIL)]),
}


def multi_select(names: list[str], description: str) -> Param:
    # The form shows chips only if there are `examples`.
    return Param(
        names,
        description,
        type="array",
        items={"type": "string", "enum": names},
        examples=names,
        minItems=1,
        uniqueItems=True,
    )
