"""The page's one route, for users who may read the backfill DAG."""

import secrets
from typing import Annotated, Any

from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, Query
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from devstats import price_tables
from devstats.airflow.connections import connect
from devstats.airflow.page.chart import growth_chart
from devstats.clickhouse.object_prices import look_up
from devstats.errors import DevstatsError
from devstats.health import tables
from devstats.health.check import check
from devstats.servers import Servers

may_read = Depends(requires_access_dag("GET", param_dag_id="dimension_backfill"))
app = FastAPI(dependencies=[may_read], openapi_url=None)
templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)


@app.get("/")
def page(object_id: Annotated[str, Query(alias="object")] = "") -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    try:
        servers = connect()
        shown = _lookup(servers, object_id) if object_id.strip() else _status(servers)
    except DevstatsError as error:
        shown = {"error": str(error)}
    html = templates.get_template("page.html").render(shown, object_id=object_id, nonce=nonce)
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'"
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return HTMLResponse(html, headers=headers)


def _status(servers: Servers) -> dict[str, Any]:
    health = check(servers)
    return {"health": health, "lines": tables.summary(health), "tables": tables.tables(health)}


def _lookup(servers: Servers, object_id: str) -> dict[str, Any]:
    found = look_up(servers.retrying_for(2).clickhouse, object_id)
    if not found.is_known:
        return {"error": f"No snapshot and no price of object {found.id} is stored."}
    return {
        "lines": [price_tables.price_line(found)],
        "chart": growth_chart(found.history) if found.history else None,
        "tables": [price_tables.hierarchy_table(found), price_tables.history_table(found)],
    }
