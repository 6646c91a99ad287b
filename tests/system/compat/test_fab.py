"""Airflow with the FAB auth manager, under a URL prefix."""

import html
import re
from urllib.parse import urljoin

import httpx
import pytest

from devstats.sandbox import processes, scheduler
from tests.support.samples import DEVELOPER, PROJECT, guid
from tests.support.site import Site
from tests.support.waiting import until

PREFIX = "/team/airflow"
PASSWORD = "s3cret-fab"
ROLES = {"admin": "Admin", "viewer": "Viewer", "stranger": "Public"}
ROUTES = (
    "",
    "search?q=имя",
    f"prices/{PROJECT}",
    f"prices/{PROJECT}/csv",
    f"prices/{guid(1)}",
    "dead-letters",
    "missing/Building",
)


@pytest.fixture(scope="module")
def site(home):
    with Site(home) as site:
        site.publish_catalogue()
        yield site


@pytest.fixture(scope="module")
def base_url(site):
    """Of an Airflow that has run a backfill."""
    home, url = site.home, f"{site.home.addresses.airflow}{PREFIX}/"
    variables = {f"DEVSTATS_{name.upper()}": value for name, value in site.names.items()} | {
        "AIRFLOW__CORE__AUTH_MANAGER": (
            "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
        ),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}execution/",
        "DEVSTATS_WATCHDOG_SECONDS": "86400",
    }
    commands = ["db migrate", "fab-db migrate"] + [
        f"users create -u {user} -r {role} -p {PASSWORD} -f - -l - -e {user}@example.com"
        for user, role in ROLES.items()
    ]
    try:
        for command in commands:
            environment = scheduler.environment(home) | variables
            processes.run(home, "airflow-setup", scheduler.AIRFLOW + command.split(), environment)
        scheduler.start(home, variables)
        admin, dag = until(lambda: logged_in(url, "admin"), 120), "api/v2/dags/dimension_backfill"
        until(lambda: admin.get(dag).is_success, 120, pause=1)
        run_id = admin.post(f"{dag}/dagRuns", json={"logical_date": None}).json()["dag_run_id"]
        until(lambda: admin.get(f"{dag}/dagRuns/{run_id}").json()["state"] == "success", 150, 1)
        yield url
    finally:
        processes.stop(home, "airflow")


def visitor(base_url):
    return httpx.Client(base_url=base_url, trust_env=False, timeout=30, follow_redirects=True)


def logged_in(base_url, user):
    client = visitor(base_url)
    try:
        answer = client.post("auth/token", json={"username": user, "password": PASSWORD})
    except httpx.ConnectError:
        return None
    client.headers["Authorization"] = f"Bearer {answer.raise_for_status().json()['access_token']}"
    return client


def test_a_viewer_gets_the_page_and_its_links_stay_under_the_prefix(site, base_url):
    assert len(site.rows()) == 4
    viewer, links = logged_in(base_url, "viewer"), set()
    for route in ROUTES:
        page = viewer.get(f"devstats/{route}").raise_for_status()
        base = urljoin(str(page.url), "".join(re.findall(r'<base href="([^"]*)"', page.text)))
        found = re.findall(r'<(?:a|form) [^>]*(?:href|action)="([^"]*)"', page.text)
        links |= {urljoin(base, html.unescape(link)) for link in found}
    assert f"{base_url}devstats/prices/{DEVELOPER}" in links
    assert any(link.startswith(f"{base_url}dags/dimension_backfill/runs/") for link in links)
    for link in links:
        assert link.startswith(base_url)
        assert viewer.get(link).is_success, link


def test_the_sidebar_leads_to_the_page(base_url):
    plugins = logged_in(base_url, "admin").get("api/v2/plugins").json()["plugins"]
    [ours] = [plugin for plugin in plugins if plugin["name"] == "devstats"]
    assert ours["external_views"][0]["href"] == f"{PREFIX}/devstats/"


def test_the_login_form_opens_the_page(base_url):
    """A browser has no token in a header, only the cookie that the form gives it."""
    browser = visitor(base_url)
    form = browser.get("auth/login/")
    token = re.search(r'name="csrf_token"[^>]*value="([^"]+)"', form.text)[1]
    browser.post(form.url, data={"username": "viewer", "password": PASSWORD, "csrf_token": token})
    assert "Имя Project" in browser.get(f"devstats/prices/{PROJECT}").text


@pytest.mark.parametrize(("user", "status"), [("stranger", 403), (None, 401)])
def test_whoever_may_not_read_the_dag_is_refused(base_url, user, status):
    client = logged_in(base_url, user) if user else visitor(base_url)
    for route in ROUTES:
        answer = client.get(f"devstats/{route}")
        assert (answer.status_code, "Имя" in answer.text) == (status, False)
