"""Turns a template into a response that runs no script and loads nothing but its own."""

import secrets
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from devstats.airflow.page import chart
from devstats.airflow.page.links import AIRFLOW
from devstats.reports.blocks import Chart, Link, Table

PAGE_ROWS = 50

_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
_templates.tests |= {
    "link": lambda value: isinstance(value, Link),
    "table": lambda value: isinstance(value, Table),
    "chart": lambda value: isinstance(value, Chart),
}
_templates.globals |= {"draw": chart.draw, "airflow": AIRFLOW}


@dataclass(frozen=True)
class Paging:
    page: int
    pages: int

    @property
    def skipped(self) -> int:
        return (self.page - 1) * PAGE_ROWS


def render(request: Request, template: str, status: int = 200, **shown: Any) -> HTMLResponse:
    # Relative, so that it holds under any prefix and behind any proxy.
    inner_path = request.url.path.rpartition("/devstats/")[2]
    base, nonce = "../" * inner_path.count("/") or "./", secrets.token_urlsafe()

    def query(**changes: object) -> str:
        return "?" + urlencode(
            {name: v for name, v in (dict(request.query_params) | changes).items() if v}
        )

    defaults = {"address": f"./{inner_path}", "as_of": request.query_params.get("as_of", "")}
    html = _templates.get_template(template).render(
        defaults | shown, base=base, nonce=nonce, query=query
    )
    policy = (
        f"default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; "
        "img-src data:; base-uri 'self'; form-action 'self'"
    )
    return HTMLResponse(
        html, status, {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    )
