"""Puts the page in Airflow's sidebar, and hears of runs that are marked failed by hand."""

from threading import Thread
from typing import Any
from urllib.parse import urlsplit

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import conf

from devstats.airflow import failed_runs

PREFIX = "/devstats"


class _LazyPage:
    """Every Airflow process loads the plugin; only the API server should pay for the page."""

    async def __call__(self, *request: Any) -> None:
        from devstats.airflow.page.app import app

        await app(*request)


def _page_url() -> str:
    base_path = urlsplit(conf.get("api", "base_url", fallback="") or "").path
    return f"{base_path.rstrip('/')}{PREFIX}/"


class _RunListener:
    @hookimpl
    def on_dag_run_failed(self, dag_run: Any, msg: str) -> None:
        """Airflow calls no DAG's callback for a run that is marked failed by hand."""
        if dag_run.dag_id in failed_runs.JOBS and "manually" in msg:
            run = failed_runs.FailedRun(dag_run.dag_id, dag_run.run_id, failed_runs.BY_HAND)
            # Apart from the request, which is in the middle of a transaction of Airflow's.
            Thread(target=failed_runs.record, args=(run,), daemon=True).start()


class DevstatsPlugin(AirflowPlugin):
    name = "devstats"
    listeners = [_RunListener()]  # noqa: RUF012
    fastapi_apps = [{"name": "devstats", "app": _LazyPage(), "url_prefix": PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "devstats", "href": _page_url(), "destination": "nav", "url_route": "devstats"}
    ]
