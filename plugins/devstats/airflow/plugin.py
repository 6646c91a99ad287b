"""Puts the page in Airflow's sidebar."""

from typing import Any
from urllib.parse import urlsplit

from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import conf

PREFIX = "/devstats"


class _LazyPage:
    """Every Airflow process loads the plugin; only the API server should pay for the page."""

    async def __call__(self, *request: Any) -> None:
        from devstats.airflow.page.app import app

        await app(*request)


def _page_url() -> str:
    base_path = urlsplit(conf.get("api", "base_url", fallback="") or "").path
    return f"{base_path.rstrip('/')}{PREFIX}/"


class DevstatsPlugin(AirflowPlugin):
    name = "devstats"
    fastapi_apps = [{"name": "devstats", "app": _LazyPage(), "url_prefix": PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "devstats", "href": _page_url(), "destination": "nav", "url_route": "devstats"}
    ]
