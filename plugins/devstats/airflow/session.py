"""What a task runs in: its servers, a stop signal, and its run's conf and identity."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import get_current_context

from devstats.airflow import metrics
from devstats.airflow.connections import connect
from devstats.contracts.streams import unknown
from devstats.errors import BadUsage
from devstats.servers import Servers
from devstats.shutdown import stop_on_signals


@contextmanager
def session() -> Iterator[Servers]:
    # The collector need not walk all of Airflow again and again.
    gc.freeze()
    # Airflow's own SIGTERM handler would let the task work on for a minute.
    with stop_on_signals() as stop:
        yield connect(stop, metrics.report_progress)


def run_id() -> str:
    """The run's name in the ledger and on the lease."""
    context = get_current_context()
    return f"{context['dag'].dag_id}/{context['run_id']}"


def params() -> dict[str, Any]:
    """Airflow accepts any key in a conf, so a typo would silently run with the defaults."""
    context = get_current_context()
    known = list(context["dag"].params)
    for key in context["dag_run"].conf or {}:
        if key not in known:
            raise BadUsage(unknown("conf key", key, known))
    return dict(context["params"])
