"""The operator's path in real Chromium: `make browser`."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from devstats.backfill import backfill, backfill_prices
from devstats.kafka.publisher import publish
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.scheduler import USER
from devstats.sandbox.traffic import Traffic, encode
from tests.support.samples import ALL_DIMENSIONS
from tests.support.site import Site
from tests.support.waiting import until
from tests.system.scheduler.airflow import ROOT, running_airflow

SCREENSHOTS = ROOT / "build" / "screenshots"
CATALOGUE = Catalogue(2000)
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


def in_every_size_and_theme(page, frame, name):
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 860})
        for theme, background in (("dark", "rgb(11, 18, 32)"), ("light", "rgb(255, 255, 255)")):
            page.emulate_media(color_scheme=theme)
            expect(frame.locator("body")).to_have_css("background-color", background)
            page.wait_for_timeout(300)
            page.screenshot(path=SCREENSHOTS / f"{name}-{width}-{theme}.png")
        assert frame.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth"), name


@pytest.fixture(scope="module")
def shop(home):
    with Site(home) as site:
        publish(site.servers.kafka, Traffic(CATALOGUE, site.servers.settings).everything(5))
        site.publish([SCRIPT.encode()], "prices")
        backfill(site.servers)
        backfill_prices(site.servers)
        with running_airflow(site) as site.airflow:
            yield site


def log_in(page, site, path):
    expect.set_options(timeout=30_000)
    page.goto(f"{site.home.addresses.airflow}/{path}")
    page.locator("input[name=username]").fill(USER)
    page.locator("input[name=password]").fill(site.home.addresses.password)
    page.locator("button[type=submit]").click()


def test_an_analyst_browses_from_a_developer_to_a_flat(shop, page):
    address, requests, errors = shop.home.addresses.airflow, [], []
    assert page.request.get(f"{address}/devstats/").status == 401
    log_in(page, shop, "dags")
    page.get_by_role("link", name="devstats", exact=True).first.click()
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda line: line.type == "error" and errors.append(line))
    frame = page.frame_locator("iframe")
    expect(frame.get_by_role("alert")).to_contain_text("dead-letters")
    in_every_size_and_theme(page, frame, "status")

    frame.get_by_role("link", name="The records").click()
    expect(frame.get_by_role("cell", name=SCRIPT).last).to_be_visible()
    in_every_size_and_theme(page, frame, "dead-letters")

    frame.get_by_role("link", name="Prices").click()
    for level in ("Developer", "Project", "Building"):
        name = CATALOGUE.snapshot(level, 0, 1)["Name"]
        frame.locator(f"td a[href='prices/{CATALOGUE.id(level, 0)}']").first.click()
        expect(frame.locator("h1")).to_contain_text(name)
        in_every_size_and_theme(page, frame, level.lower())
    frame.locator("#flats").get_by_role("link", name="Price", exact=True).click()
    expect(frame.locator("#flats")).to_contain_text("Price ↑")
    with page.expect_download() as download:
        frame.get_by_role("link", name="Download CSV").click()
    assert CATALOGUE.id("PropertyObject", 0) in download.value.path().read_text()

    flat = CATALOGUE.most_changed_object(5)
    frame.get_by_label("Search").fill(flat)
    frame.get_by_role("button", name="Search").click()
    expect(frame.locator("h1")).to_contain_text("Flat")
    frame.locator(".dot").last.hover()
    expect(frame.locator(".dot span").last).to_be_visible()
    in_every_size_and_theme(page, frame, "flat")

    renamed = [CATALOGUE.snapshot("Developer", 0, 99) | {"Name": SCRIPT}]
    shop.publish(map(encode, renamed), "Developer")
    backfill(shop.servers, ["Developer"])
    frame.get_by_role("link", name="Prices").click()
    expect(frame.get_by_role("link", name=SCRIPT)).to_be_visible()
    assert [line.text for line in errors if "/devstats/" in line.location["url"]] == []
    assert all(url.startswith((address, "data:", "blob:")) for url in requests)


def test_a_finding_leads_to_the_form_which_shows_three_choices_for_prices(shop, page):
    shop.sql("TRUNCATE TABLE $db.dim_layout")
    log_in(page, shop, "plugin/devstats")
    page.frame_locator("iframe").get_by_role(
        "link", name='{"dimensions": ["Layout"]}'
    ).first.click()
    page.get_by_role("button", name="Trigger Dag").click()
    form = page.get_by_role("dialog")
    for name in set(ALL_DIMENSIONS) - {"Layout"}:
        form.get_by_text(name, exact=True).locator("..").get_by_role("button").click()
    page.screenshot(path=SCREENSHOTS / "form.png")
    form.get_by_text("if all dimensions are selected", exact=True).first.click(force=True)
    expect(page.get_by_role("option")).to_have_count(3)
    page.get_by_role("option", name="never").click()
    form.get_by_role("button", name="Trigger", exact=True).click()

    runs = "dags/dimension_backfill/dagRuns"
    [run] = until(lambda: shop.airflow.call("GET", runs)["dag_runs"])
    assert (run["conf"]["dimensions"], run["conf"]["prices"]) == (["Layout"], False)
    assert shop.airflow.wait(f"{runs}/{run['dag_run_id']}") == "success"
