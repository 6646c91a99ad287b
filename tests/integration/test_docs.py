"""The manual's examples run, and its tables are complete."""

import re
import shlex
import subprocess
import sys

import pytest
import typer

from devstats.backfill import backfill, backfill_prices
from devstats.cli.app import app
from devstats.contracts.mapping import parse
from devstats.kafka.publisher import publish
from devstats.runtime.environment import Environment
from devstats.sandbox import lifecycle
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.traffic import Traffic
from devstats.settings import Settings
from tests.support import grants
from tests.support.manual import PAGES, ROOT, blocks, text
from tests.support.waiting import until


@pytest.fixture(scope="module")
def sample(home):
    """The sandbox's sample under the default names, which the examples use."""
    servers = lifecycle.prepare(home, Settings())
    publish(servers.kafka, Traffic(Catalogue(300), servers.settings).everything(3))
    backfill(servers)
    backfill_prices(servers)
    return servers


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md"])
def test_the_python_examples_run(sample, home, page):
    program = "\n".join(blocks(page, "python"))
    program = program.replace("localhost:9092", home.addresses.kafka)
    program = program.replace("http://default:secret@localhost:8123", home.addresses.clickhouse)
    assert "confirmed" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_every_command_line_parses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mapping.toml").touch()

    def shell(page):
        return "".join(re.findall(r"```sh\n(.*?)```", text(page), re.S))

    lines = [
        found for page in PAGES for found in re.findall(r"^devstats ([^#>\n]+)", shell(page), re.M)
    ]
    assert len(lines) > 8
    for line in lines:
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("devstats", words)


def test_the_reference_has_every_setting_and_option():
    reference = text("docs/reference.md")
    documented = set(re.findall(r"^\| `DEVSTATS_(\w+)`", reference, re.M))
    assert documented == {name.upper() for name in Environment.model_fields} | {"SANDBOX_DIR"}
    commands = [typer.main.get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        for option in command.params:
            names = [name for name in option.opts + option.secondary_opts if name.startswith("--")]
            assert not names or any(name in reference for name in names), names


def test_the_runbook_has_an_entry_for_each_alert():
    source = "".join(
        file.read_text()
        for folder in ("health", "airflow")
        for file in (ROOT / "plugins/devstats" / folder).rglob("*.py")
    )
    kinds = re.findall(r'(?:alert|Finding)\(\s*"([a-z-]+)"|"(\w+-down)"', source)
    assert {*map("".join, kinds), "prices-late", "dimensions-late"} == set(
        re.findall(r"^## (.+)", text("docs/runbook.md"), re.M)
    )


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.+)", linked.read_text(), re.M)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_example_mapping_is_valid():
    assert parse(blocks("docs/mapping.md", "toml")[0]).named("Section").table == "dim_section"


@pytest.mark.current_engine
def test_the_grants_suffice_and_one_that_is_lacking_is_named(site):
    as_loader, as_admin = grants.create_users(site, grants.GRANTS)
    site.sql("DROP DATABASE $db SYNC")
    site.publish_catalogue(objects=3)

    site.cli("migrate", **as_admin)
    for command in ("doctor", "backfill", "verify", "status"):
        site.cli(command, **as_loader)
    site.cli("rebuild", "Layout", **as_admin)
    assert len(site.rows()) == 3

    site.sql(f"REVOKE INSERT ON $db.* FROM {grants.LOADER}_{site.name}")
    assert "INSERT" in site.cli("doctor", exits=1, **as_loader).stdout
    assert "INSERT" in site.cli("backfill", exits=1, **as_loader).stderr


@pytest.mark.current_engine
def test_the_refreshable_view_counts_a_replayed_row_once(site):
    site.publish_catalogue(objects=3)
    site.sql(blocks("docs/rebuild.md", "sql")[0].replace("pin_dev_stats", "$db"))
    site.backfill()
    site.backfill()
    site.sql("SYSTEM REFRESH VIEW $db.flats_by_project")
    until(lambda: site.column("SELECT Flats FROM $db.flats_by_project") == [3], 20)
