"""The page's routes, for users who may read the backfill DAG. They only read."""

import math
from typing import Annotated, Any
from urllib.parse import urlencode

from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from devstats import prices
from devstats.airflow.connections import connect
from devstats.airflow.page import links
from devstats.airflow.page.rendering import PAGE_ROWS, Paging, render
from devstats.clickhouse import dead_letters, table_stats
from devstats.errors import BadUsage, DevstatsError, NotFound
from devstats.health.check import check, gaps_query
from devstats.prices.model import Matches, PlacePrices, sorted_flats
from devstats.reports import health as health_reports
from devstats.reports import prices as price_reports
from devstats.reports.spreadsheet import as_csv
from devstats.servers import Servers

RETRY_SECONDS = 2
PageNumber = Annotated[int, Query(ge=1, le=10**6)]

may_read = Depends(requires_access_dag("GET", param_dag_id="dimension_backfill"))
app = FastAPI(dependencies=[may_read], openapi_url=None)


def _servers() -> Servers:
    return connect().retrying_for(RETRY_SECONDS)


@app.get("/")
def status(request: Request, object_id: Annotated[str, Query(alias="object")] = "") -> Response:
    if object_id.strip():
        return RedirectResponse(f"search?{urlencode({'q': object_id})}")
    health = check(_servers())
    return render(
        request,
        "status.html",
        title="Status",
        health=health,
        notes=health_reports.notes(health),
        links_of=links.of_finding,
        blocks=[
            *health_reports.summary(health),
            *map(links.with_run_links, health_reports.tables(health)),
            health_reports.fill_rates(health),
        ],
    )


@app.get("/search")
def search(request: Request, q: str = "", as_of: str = "") -> Response:
    found = prices.look_up(_servers(), q, as_of) if q.strip() else prices.developers(_servers())
    return _prices(request, found, q=q)


@app.get("/prices/{place_id}")
def place(
    request: Request, place_id: str, as_of: str = "", sort: str = "", page: PageNumber = 1
) -> Response:
    return _prices(request, prices.look_up(_servers(), place_id, as_of), sort=sort, page=page)


@app.get("/prices/{place_id}/csv")
def download(place_id: str, as_of: str = "") -> Response:
    content = as_csv(prices.look_up(_servers(), place_id, as_of))
    headers = {
        "Content-Disposition": 'attachment; filename="prices.csv"',
        "Cache-Control": "no-store",
    }
    return Response(content, headers=headers, media_type="text/csv; charset=utf-8")


@app.get("/dead-letters")
def letters(request: Request, stream: str = "", reason: str = "", page: PageNumber = 1) -> Response:
    database, selected = _servers().clickhouse, dead_letters.Filter(stream, reason)
    groups = dead_letters.by_reason(database, selected)
    paging = Paging(page, math.ceil(sum(group.count for group in groups) / PAGE_ROWS))
    records = dead_letters.one_by_one(database, selected, PAGE_ROWS, paging.skipped)
    blocks = [health_reports.dead_letter_groups(groups), health_reports.dead_letters(records)]
    shown = blocks if groups else ["No open dead letters."]
    return render(request, "page.html", title="Dead letters", blocks=shown, paging=paging)


@app.get("/missing/{dimension}")
def missing(request: Request, dimension: str, page: PageNumber = 1) -> Response:
    servers = _servers()
    name = servers.mapping().named(dimension).name
    total, ids = table_stats.missing_ids(
        servers.clickhouse, gaps_query(servers), name, PAGE_ROWS, (page - 1) * PAGE_ROWS
    )
    blocks = [f"{total:,} ids are referred to, and have no row.", health_reports.missing_ids(ids)]
    paging = Paging(page, math.ceil(total / PAGE_ROWS))
    return render(request, "page.html", title=f"Missing {name} ids", blocks=blocks, paging=paging)


@app.exception_handler(DevstatsError)
def _explain(request: Request, error: DevstatsError) -> Response:
    code = 404 if isinstance(error, NotFound) else 400 if isinstance(error, BadUsage) else 503
    return render(request, "page.html", code, title="Nothing to show", error=str(error))


@app.exception_handler(RequestValidationError)
def _bad_address(request: Request, _: Exception) -> Response:
    return _explain(request, BadUsage("This address has a value that is not valid."))


@app.exception_handler(HTTPException)
def _refuse(request: Request, error: HTTPException) -> Response:
    said = {
        401: "You are not logged in, or your login has expired.",
        403: "You may not read the DAG dimension_backfill, or your login has expired.",
    }.get(error.status_code)
    text = said or "There is no such page."
    return render(
        request,
        "page.html",
        error.status_code,
        title="Nothing to show",
        error=text,
        log_in=bool(said),
    )


def _prices(
    request: Request, found: prices.Found, q: str = "", sort: str = "", page: int = 1
) -> Response:
    shown: dict[str, Any] = {
        "title": price_reports.title(found),
        "blocks": price_reports.of_prices(found),
        "q": q,
    }
    if isinstance(found, Matches):
        return render(request, "page.html", **shown)
    if isinstance(found, PlacePrices):
        paging = Paging(page, math.ceil(len(found.flats) / PAGE_ROWS))
        flats = sorted_flats(found.flats, sort)[paging.skipped :][:PAGE_ROWS]
        shown |= {"flats": price_reports.flats("Flats", flats), "paging": paging, "sort": sort}
    return render(
        request,
        "prices.html",
        address=f"prices/{found.place.id if isinstance(found, PlacePrices) else found.id}",
        parents=[price_reports.link(p.name, p.id) for p in found.hierarchy[:3] if p.id],
        sort_keys=price_reports.FLAT_COLUMNS,
        **shown,
    )
