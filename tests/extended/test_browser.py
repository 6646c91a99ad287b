"""The operator's path in real Chromium: `make browser`."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from devstats.backfill import backfill, backfill_prices
from devstats.kafka.publisher import publish
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.scheduler import USER
from devstats.sandbox.traffic import Traffic, encode
from tests.scheduler.airflow import ROOT, running_airflow
from tests.support.samples import ALL_DIMENSIONS
from tests.support.waiting import until

SCREENSHOTS = ROOT / "build" / "screenshots"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SCRIPT = "<script>document.title = 'ran'</script>"


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "Chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(viewport={"width": 1280, "height": 860})
        browser.close()


def in_both_themes(page, frame, name):
    for theme, background in (("dark", "rgb(11, 18, 32)"), ("light", "rgb(255, 255, 255)")):
        page.emulate_media(color_scheme=theme)
        expect(frame.locator("body")).to_have_css("background-color", background)
        page.wait_for_timeout(500)
        page.screenshot(path=SCREENSHOTS / f"{name}-{theme}.png")


def test_trigger_from_the_form_see_the_run_and_look_up_an_object(site, page):
    expect.set_options(timeout=60_000)
    catalogue, address = Catalogue(2000), site.home.addresses.airflow
    publish(site.servers.kafka, Traffic(catalogue, site.servers.settings).everything(5))
    site.publish([b"{broken"], "prices")
    backfill(site.servers)
    backfill_prices(site.servers)
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    with running_airflow(site) as airflow:
        assert page.request.get(f"{address}/devstats/").status == 401
        page.goto(f"{address}/dags/dimension_backfill")
        page.locator("input[name=username]").fill(USER)
        page.locator("input[name=password]").fill(site.home.addresses.password)
        page.locator("button[type=submit]").click()

        page.get_by_role("button", name="Trigger Dag").click()
        form = page.get_by_role("dialog")
        for name in ALL_DIMENSIONS[:-1]:
            form.get_by_text(name, exact=True).locator("..").get_by_role("button").click()
        page.screenshot(path=SCREENSHOTS / "form.png")
        form.get_by_role("button", name="Trigger", exact=True).click()
        [run] = until(lambda: airflow.call("GET", "dags/dimension_backfill/dagRuns")["dag_runs"])
        assert run["conf"]["dimensions"] == ["PropertyObject"]
        assert run["conf"].get("prices") is None
        assert airflow.wait(f"dags/dimension_backfill/dagRuns/{run['dag_run_id']}") == "success"

        page.get_by_role("link", name="devstats", exact=True).first.click()
        frame = page.frame_locator("iframe")
        row = frame.get_by_role("row").filter(has_text=run["dag_run_id"])
        expect(row).to_contain_text("PropertyObject confirmed")
        in_both_themes(page, frame, "status")

        object_id = catalogue.most_changed_object(5)
        frame.get_by_label("Property object Id").fill(object_id)
        frame.get_by_role("button", name="Look up").click()
        points = site.column(
            f"SELECT count() FROM $db.price_history WHERE PropertyObjectId = '{object_id}'"
        )
        expect(frame.locator("svg .dot")).to_have_count(points[0])
        in_both_themes(page, frame, "object")

        renamed = [catalogue.snapshot("Developer", 0, 99) | {"Name": SCRIPT}]
        site.publish(map(encode, renamed), "Developer")
        backfill(site.servers, ["Developer"])
        frame.get_by_role("button", name="Look up").click()
        expect(frame.get_by_role("cell", name=SCRIPT)).to_be_visible()

    assert all(url.startswith((address, "data:", "blob:")) for url in requests)
