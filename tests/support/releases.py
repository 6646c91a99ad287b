"""Older releases of the two servers, which `pytest --clickhouse 24.8 --kafka 3.9.1` runs on."""

import os
import sys
from functools import cache
from pathlib import Path

import jgo
from filelock import FileLock

from tests.support.installing import new_environment
from tests.support.manual import ROOT

ENGINES = {"24.8": "chdb==3.2.0", "25.8": "chdb==4.0.2"}
# The 24.8 engine has no build for Python 3.14. uv finds an older Python, or downloads one.
ENGINES_PYTHON = ">=3.11,<3.14"

chosen = {"clickhouse": None, "kafka": None}
"""None is the sandbox's own release."""


@cache
def front_command(version):
    folder = ROOT / "build" / f"clickhouse-{version}"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (installed := folder / "installed").exists():
            new_environment(folder, ENGINES[version], python=ENGINES_PYTHON)
            installed.touch()
    front = Path(__file__).with_name("old_front.py")
    return [sys.executable, str(front), str(folder / "bin" / "python")]


@cache
def kafka_class_path(version):
    (ROOT / "build").mkdir(exist_ok=True)
    with FileLock(ROOT / "build" / "kafka.lock"):
        found = jgo.resolve(f"org.apache.kafka:kafka_2.13:{version}+org.slf4j:slf4j-simple:1.7.36")
        return os.pathsep.join(str(artifact.resolve()) for artifact in found)
