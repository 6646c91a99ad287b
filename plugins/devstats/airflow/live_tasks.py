"""The body of `live_ingest`'s tasks."""

import time

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException

from devstats import ingest
from devstats.airflow.session import session
from devstats.contracts.streams import STREAMS
from devstats.errors import DevstatsError
from devstats.runtime.environment import read_environment


def consume(what: str) -> None:
    """Both consumers end at the same instant, so neither waits for the other's run to end."""
    began = get_current_context()["dag_run"].start_date
    ends_at = (began.timestamp() if began else time.time()) + read_environment().live_run_seconds
    streams = [stream for stream in STREAMS if stream.kind.consumer == what]
    try:
        with session() as servers:
            ingest.consume(servers, streams, seconds=ends_at - time.time())
    except DevstatsError as error:
        if time.time() < ends_at:
            raise
        raise AirflowFailException(str(error)) from None
