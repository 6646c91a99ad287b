"""Environments of their own, to try devstats as it is installed."""

import subprocess
import sys

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def new_environment(folder, *requirements, python=sys.executable):
    run(*UV, "venv", "--clear", "--python", python, folder)
    run(*UV, "pip", "install", "--python", folder, *requirements)
    return folder / "bin"
