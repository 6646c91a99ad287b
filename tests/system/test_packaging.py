"""Each way to install, in an environment of its own."""

import configparser
import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

from devstats.sandbox import scheduler
from tests.support.installing import UV, new_environment, run
from tests.support.manual import blocks
from tests.support.samples import DEVELOPER, guid, snapshot, their_snapshot, without

ROOT = Path(__file__).parents[2]


def copy_sources(folder):
    for name in ("plugins", "dags"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))


def test_a_wheel_carries_everything_and_follows_the_readme_on_other_records(site, tmp_path):
    source = tmp_path / "source"
    copy_sources(source)
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    ours = {
        str(file.relative_to(source)).replace("plugins/", "").replace("dags/", "devstats/dags/")
        for folder in ("plugins/devstats", "dags")
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    run(*UV, "build", "--wheel", "--out-dir", tmp_path, source)
    [wheel] = tmp_path.glob("*.whl")
    assert ours - set(zipfile.ZipFile(wheel).namelist()) == set()

    commands = new_environment(tmp_path / "venv", wheel)
    site.python = str(commands / "python")
    site.publish_catalogue(objects=0)
    theirs = [their_snapshot(1), their_snapshot(2, IsDeleted=True)]
    site.publish(theirs, keyed_by=lambda record: record["Snapshot"]["Id"])
    assert "devstats inspect PropertyObject" in site.cli("backfill", exits=1).stderr

    [path] = [block for block in blocks("README.md", "sh") if "inspect --suggest" in block]
    script = "".join(line for line in path.splitlines(True) if line.startswith("devstats"))
    environment = site.environment() | {"PATH": f"{commands}:{os.defpath}"}
    said = run("sh", "-ec", script, cwd=tmp_path, env=environment)

    assert said.endswith("The tables match the log.\n")
    ours = without(snapshot(1), "Version", "TenantId", "Name")
    assert without(site.rows()[0], "Payload") == ours | {
        "SourceVersion": 1,
        "DeveloperId": DEVELOPER,
        "UpsertedAt": "2026-03-01T09:30:45.000000Z",
        "Price": "5400000.50",
        "PricePerMeter": "230202.50",
        "TotalArea": "43.2000",
        "Title": "Квартира 1",
        "Rooms": 2,
        "IsRemoved": False,
    }
    assert site.column("SELECT PropertyObjectId FROM $db.current_price") == [guid(1)]
    assert site.findings() == {}
    refusal = subprocess.run(
        [commands / "devstats", "sandbox", "up"], capture_output=True, text=True
    )
    assert (refusal.returncode, "its extra `sandbox`" in refusal.stderr) == (2, True)


def test_copies_of_dags_and_plugins_work_in_an_airflow_with_its_connections(site, tmp_path):
    commands = new_environment(tmp_path / "venv", "--requirement", ROOT / "requirements.txt")
    copy_sources(tmp_path)
    environment = scheduler.environment(site.home) | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__DAGS_FOLDER": str(tmp_path / "dags"),
        "PYTHONDONTWRITEBYTECODE": "",
        **{f"DEVSTATS_{name.upper()}": value for name, value in site.names.items()},
    }
    site.publish([snapshot(1)])

    def airflow(*arguments):
        return run(commands / "airflow", *arguments, cwd=tmp_path, env=environment)

    airflow("db", "migrate")
    airflow(
        "dags",
        "test",
        "dimension_backfill",
        "--conf",
        json.dumps({"dimensions": ["PropertyObject"]}),
    )
    assert site.versions() == {1: 1}
    assert '"url_prefix": "/devstats"' in airflow("plugins", "--output", "json")


def test_requirements_are_those_of_the_airflow_extra():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    declared = config["options"]["install_requires"] + config["options.extras_require"]["airflow"]
    assert (ROOT / "requirements.txt").read_text().splitlines()[1:] == sorted(declared.split())
