"""What a task runs in: its servers, a stop signal, and its run's conf and identity."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import get_current_context

from devstats.airflow import metrics, policy
from devstats.airflow.connections import connect
from devstats.contracts.declaration import Stream
from devstats.contracts.names import unknown
from devstats.errors import BadUsage
from devstats.runtime.collector import collect_rarely
from devstats.runtime.shutdown import stop_on_signals
from devstats.servers import Servers


@contextmanager
def session() -> Iterator[Servers]:
    collect_rarely()
    # Airflow's own SIGTERM handler would let the task work on for a minute.
    with stop_on_signals() as stop:
        yield connect(stop, metrics.report_progress)


def run_id() -> str:
    """The run's name in the ledger and on the lease."""
    context = get_current_context()
    return f"{context['dag'].dag_id}/{context['run_id']}"


def name_table(stream: Stream) -> None:
    """Tells Airflow which table this task has loaded."""
    events: Any = get_current_context()["outlet_events"]
    events[policy.LOADED_TABLES].add(*policy.tables([stream]))


def params() -> dict[str, Any]:
    """Airflow accepts any key in a conf, so a typo would silently run with the defaults."""
    context = get_current_context()
    known = list(context["dag"].params)
    for key in context["dag_run"].conf or {}:
        if key not in known:
            raise BadUsage(unknown("conf key", key, known))
    return dict(context["params"])
