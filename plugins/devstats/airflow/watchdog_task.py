"""The body of `devstats_watchdog`'s task."""

import time
from typing import Any

from airflow.sdk import get_current_context

from devstats.airflow import failed_runs, metrics
from devstats.airflow.alerts import alert
from devstats.airflow.policy import INCIDENTS
from devstats.airflow.session import session
from devstats.errors import BadUsage
from devstats.health.check import check
from devstats.health.incidents import Incident, review
from devstats.health.model import Finding, dag_of
from devstats.runtime.retry import AT_START_UP


def watch() -> None:
    failed_runs.record_waiting()
    findings, is_complete = _findings()
    # Kept by Airflow, since ClickHouse may be the outage.
    store: Any = get_current_context()["asset_state_store"][INCIDENTS]
    before = {key: Incident.model_validate(saved) for key, saved in store.get("open", {}).items()}
    incidents = dict(before)
    try:
        for change in review(before, findings, time.time(), is_complete=is_complete):
            if change.message:
                alert(change.kind, change.message)
            incidents.pop(change.key, None)
            incidents |= {change.key: change.incident} if change.incident else {}
    finally:
        # What the notifier failed to send stays untold, and the next round tries again.
        if incidents != before:
            store.set("open", {key: i.model_dump(mode="json") for key, i in incidents.items()})


def _findings() -> tuple[list[Finding], bool]:
    try:
        with session() as servers:
            health = check(servers, AT_START_UP)
    except BadUsage as error:
        return [Finding("check-failed", str(error), "Until then, nothing is watched.")], False
    metrics.report_health(health)
    return [finding for finding in health.findings if _is_to_be_told(finding)], health.is_complete


def _is_to_be_told(finding: Finding) -> bool:
    # A DAG's failure callback has alerted already, unless a person marked the run failed.
    is_told = (
        finding.kind == "run-failed"
        and dag_of(finding.subject)
        and failed_runs.BY_HAND not in finding.problem
    )
    return not is_told and (finding.needs_attention or finding.grace_seconds > 0)
