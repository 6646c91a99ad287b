"""The bodies of the tasks that consume, watch and verify."""

import time
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException

from devstats import ingest, verify
from devstats.airflow import metrics
from devstats.airflow.alerts import alert
from devstats.airflow.policy import INCIDENTS
from devstats.airflow.session import params, run_id, session
from devstats.contracts.streams import DIMENSIONS, PRICES
from devstats.environment import read_environment
from devstats.errors import BadUsage, DevstatsError, Fatal, Stopped
from devstats.health.check import check
from devstats.health.incidents import Incident, review
from devstats.health.model import Finding
from devstats.retry import AT_START_UP


def consume(what: str) -> None:
    """Both consumers end at the same instant, so neither waits for the other's run to end."""
    began = get_current_context()["dag_run"].start_date
    ends_at = (began.timestamp() if began else time.time()) + read_environment().live_run_seconds
    streams = (PRICES,) if what == "prices" else DIMENSIONS
    try:
        with session() as servers:
            ingest.consume(servers, streams, seconds=ends_at - time.time())
    except DevstatsError as error:
        if time.time() < ends_at:
            raise
        raise AirflowFailException(str(error)) from None


def watch() -> None:
    findings, is_complete = _findings()
    # Kept by Airflow, since ClickHouse may be the outage.
    store: Any = get_current_context()["asset_state_store"][INCIDENTS]
    before = {key: Incident.model_validate(saved) for key, saved in store.get("open", {}).items()}
    incidents = dict(before)
    try:
        for key, kind, incident, message in review(
            before, findings, time.time(), is_complete=is_complete
        ):
            if message:
                alert(kind, message)
            incidents.pop(key, None)
            incidents |= {key: incident} if incident else {}
    finally:
        # What the notifier failed to send stays untold, and the next round tries again.
        if incidents != before:
            store.set("open", {key: i.model_dump(mode="json") for key, i in incidents.items()})


def verify_tables() -> None:
    try:
        conf = params()
        with session() as servers:
            if conf["repair"]:
                wait = servers.settings.max_duration_seconds
                verdicts = verify.repair(servers, conf["dimensions"], run_id(), wait)
            else:
                verdicts = verify.verify(servers, conf["dimensions"])
    except Stopped:
        raise
    except DevstatsError as error:
        alert("run-failed", f"Run {run_id()} failed. {' '.join(str(error).splitlines())}")
        raise
    for verdict in verdicts:
        print(
            verdict, *(f"{found} {found.statement or ''}" for found in verdict.examples), sep="\n"
        )
    if repaired := [f"{v.repaired} in {v.stream}" for v in verdicts if v.repaired and v.is_clean]:
        alert(
            "tables-differ",
            f"Wrong rows were repaired: {', '.join(repaired)}. Find who changed them.",
        )
    if differing := "; ".join(str(verdict) for verdict in verdicts if not verdict.is_clean):
        needs_a_hand = conf["repair"] or any(e.statement for v in verdicts for e in v.examples)
        advice = (
            "A repair alone cannot mend this: see the task's log."
            if needs_a_hand
            else 'Trigger it with conf {"repair": true}.'
        )
        alert("tables-differ", f"dimension_verify found differences: {differing}. {advice}")
        raise Fatal(differing)


def _findings() -> tuple[list[Finding], bool]:
    try:
        with session() as servers:
            health = check(servers, AT_START_UP)
    except BadUsage as error:
        return [Finding("check-failed", str(error), "Until then, nothing is watched.")], False
    metrics.report_health(health)
    # A DAG's run has sent its own alert.
    own = [finding for finding in health.findings if not finding.is_of_a_dag_run]
    return own, health.is_complete
