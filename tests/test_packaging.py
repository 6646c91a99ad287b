"""Each way to install, in an environment of its own."""

import configparser
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from devstats.sandbox import scheduler
from tests.support.samples import snapshot

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def new_environment(folder, *requirements):
    run(*UV, "venv", "--python", sys.executable, folder)
    run(*UV, "pip", "install", "--python", folder, *requirements)
    return folder / "bin"


def copy_sources(folder):
    for name in ("plugins", "dags"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))


def test_a_wheel_carries_everything_and_runs_without_airflow(site, tmp_path):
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
    site.sql("DROP DATABASE $db SYNC")
    site.publish([snapshot(1)])
    for command in ("migrate", "backfill", "verify"):
        run(commands / "devstats", command, cwd=tmp_path, env=site.environment())
    assert site.versions() == {1: 1}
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
