"""Where a finding or a run leads. The addresses are relative to the page's own."""

import json
from dataclasses import replace
from urllib.parse import quote, urlencode

from devstats.health.model import Finding, dag_of
from devstats.reports.blocks import Link, Table
from devstats.runtime.environment import read_environment

AIRFLOW = "../"


def of_finding(finding: Finding) -> list[Link]:
    own_page = {
        "dead-letters": Link(
            "The records", f"dead-letters?{urlencode({'stream': finding.subject})}"
        ),
        "dimension-gaps": Link("The missing ids", f"missing/{quote(finding.subject)}"),
        "run-failed": _run("The failed run", finding.subject),
        "tables-differ": _run("The run", finding.items[0]),
    }.get(finding.kind)
    links = [own_page] if isinstance(own_page, Link) else []
    if finding.dag:
        # Airflow's trigger form has no address of its own, so the conf is shown to be copied.
        text = f"Trigger {finding.dag} with {json.dumps(finding.conf)}"
        links.append(Link(text, f"{AIRFLOW}dags/{finding.dag}"))
    if finding.kind.endswith("-late"):
        links.append(Link("live_ingest", f"{AIRFLOW}dags/live_ingest"))
    if "://" in (runbook := read_environment().runbook_url):
        links.append(Link("Runbook", f"{runbook}#{finding.kind}"))
    return links


def with_run_links(table: Table) -> Table:
    if table.columns[0] != "Run":
        return table
    return replace(table, rows=[[_run(run_id, run_id), *rest] for run_id, *rest in table.rows])


def _run(text: str, run_id: str) -> str:
    """Plain text for a run of the command line, which has no page."""
    if (dag := dag_of(run_id)) is None:
        return text
    return Link(text, f"{AIRFLOW}dags/{quote(dag)}/runs/{quote(run_id.partition('/')[2], safe='')}")
