"""Alerts go to the log, and to the notifier that `DEVSTATS_NOTIFIER` names."""

import copy
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from devstats.environment import read_environment
from devstats.errors import DevstatsError
from devstats.logs import log


def alert(kind: str, text: str) -> None:
    settings = read_environment()
    message = f"devstats: {text} Runbook: {settings.runbook_url}#{kind}"
    log.warning("%s", message)
    if notifier := settings.notifier:
        # A notifier renders its arguments in place, as Jinja. So each alert gets a new one, and
        # its text travels in the context, where it stays text.
        resolve_name(notifier.import_path)(**copy.deepcopy(notifier.kwargs))({"alert": message})


def on_deadline(context: dict[str, Any]) -> None:
    run = context["dag_run"]
    name = f"{run['dag_id']}/{run['dag_run_id']}"
    if run["state"] == "queued":
        alert(
            "deadline", f"Run {name} is past its deadline, waiting for the lock. See the run ahead."
        )
    elif run["state"] == "running":
        alert(
            "deadline",
            f"Run {name} is past its deadline and still running. "
            "See `devstats status` and the running task's log for what it waits for.",
        )


def on_failure(context: Any) -> None:
    run = context["dag_run"]
    name = f"{run.dag_id}/{run.run_id}"
    timed_out = "It passed its maximum duration. " if context.get("reason") == "timed_out" else ""
    alert(
        "run-failed",
        f"Run {name} failed. {timed_out}{_causes(name)}"
        "Read the failed task's log, remove the cause, then clear that task.",
    )


def _causes(run_id: str) -> str:
    from devstats.airflow.connections import connect
    from devstats.clickhouse import ledger

    with suppress(DevstatsError):
        entries = ledger.of_run(connect().retrying_for(0).clickhouse, run_id).values()
        return "".join(f"{e.dimension}: {e.error.splitlines()[0]} " for e in entries if e.error)
    return ""
