"""The manual's examples run, and its tables are complete."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from devstats.backfill import backfill, backfill_prices
from devstats.cli.app import app
from devstats.environment import Environment
from devstats.kafka.publisher import publish
from devstats.sandbox import lifecycle
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.traffic import Traffic
from devstats.settings import Settings
from tests.support.samples import guid, snapshot

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def text(page):
    return (ROOT / page).read_text()


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", text(page), re.M | re.S)
    assert found
    return found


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


def test_the_analysts_queries_give_rows(sample):
    catalogue = Catalogue(300)
    values = {"object": catalogue.id("PropertyObject", 0), "project": catalogue.id("Project", 0)}
    for query in blocks("docs/data-model.md", "sql"):
        assert sample.clickhouse.select(dict, query, **values), query


def test_the_grants_are_sql(sample):
    for statement in blocks("docs/deployment.md", "sql")[0].split(";")[:-1]:
        assert sample.clickhouse.select(dict, "SELECT formatQuery({s:String})", s=statement)


def test_every_command_line_parses():
    def shell(page):
        return "".join(re.findall(r"```sh\n(.*?)```", text(page), re.S))

    lines = [
        found for page in PAGES for found in re.findall(r"^devstats ([^#\n]+)", shell(page), re.M)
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
        for file in (ROOT / "plugins/devstats" / folder).glob("*.py")
    )
    kinds = re.findall(r'(?:alert|Finding)\(\s*"([a-z-]+)"|"(\w+-(?:down|late))"', source)
    assert set(map("".join, kinds)) == set(re.findall(r"^## (.+)", text("docs/runbook.md"), re.M))


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.+)", linked.read_text(), re.M)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_a_column_and_a_dimension_are_added_as_the_manual_says(site, tmp_path):
    site.publish([snapshot(1, Floor=7)])
    site.backfill()
    package = shutil.copytree(ROOT / "plugins/devstats", tmp_path / "devstats")
    field, declaration = blocks("docs/architecture.md", "python")
    contracts = (package / "contracts/snapshots.py").read_text()
    contracts = contracts.replace("    Status: ", f"    {field.strip()}\n    Status: ")
    contracts = re.sub(r"SNAPSHOTS = .*", lambda _: declaration, contracts)
    (package / "contracts/snapshots.py").write_text(contracts)
    for number, sql in enumerate(blocks("docs/architecture.md", "sql")):
        (package / f"clickhouse/migrations/900{number}_added.sql").write_text(sql)

    def devstats(*arguments):
        command = [sys.executable, "-m", "devstats", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=site.environment(), check=False).returncode

    topic = f"{site.name}.section-upserted.v1"
    lifecycle.create_topics(site.servers.kafka, {topic: 1})
    site.producer.produce(topic, f'{{"sectionId": "{guid(5)}", "version": 1, "name": "А"}}')
    site.producer.flush()

    assert devstats("backfill", "PropertyObject") == 1
    assert [devstats(command) for command in ("migrate", "backfill", "verify")] == [0, 0, 0]
    assert site.rows()[0]["Floor"] == 7
    assert site.column("SELECT Name FROM $db.dim_section") == ["А"]
