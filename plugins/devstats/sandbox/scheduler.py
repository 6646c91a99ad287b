"""Airflow on loopback, with the packaged DAGs and connections to the sandbox's servers."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from importlib import import_module

from devstats.sandbox import processes
from devstats.sandbox.home import HOST, Home

AIRFLOW = [sys.executable, "-m", "airflow"]
USER = "admin"
COMPONENTS = {
    "airflow-api": ["api-server"],
    # The log server listens on every interface and cannot be told otherwise.
    "airflow-scheduler": ["scheduler", "--skip-serve-logs"],
    "airflow-dag-processor": ["dag-processor"],
}


def start(home: Home, overrides: Mapping[str, str]) -> None:
    missing = [name for name in COMPONENTS if not processes.find(home, name)]
    variables = environment(home) | dict(overrides)
    if missing == list(COMPONENTS):
        (home.path / "logins.json").write_text(json.dumps({USER: home.addresses.password}))
        processes.run(home, "airflow-migrate", [*AIRFLOW, "db", "migrate"], variables)
    for name in missing:
        processes.spawn(home, name, [*AIRFLOW, *COMPONENTS[name]], variables)


def environment(home: Home) -> dict[str, str]:
    addresses = home.addresses
    signing_key = hashlib.sha512(addresses.password.encode()).hexdigest()
    kafka = {"conn_type": "kafka", "extra": {"bootstrap.servers": addresses.kafka}}
    clickhouse = {
        "conn_type": "clickhouse",
        "host": HOST,
        "port": addresses.ports["clickhouse"],
        "login": "default",
        "password": addresses.password,
    }
    # The shell's own Airflow and server addresses must not leak into the sandbox.
    foreign = ("AIRFLOW", "DEVSTATS_KAFKA_", "DEVSTATS_CLICKHOUSE_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
        "AIRFLOW_HOME": str(home.path / "airflow"),
        "AIRFLOW_CONN_KAFKA_DEFAULT": json.dumps(kafka),
        "AIRFLOW_CONN_CLICKHOUSE_DEFAULT": json.dumps(clickhouse),
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(addresses.ports["airflow"]),
        "AIRFLOW__API__BASE_URL": addresses.airflow,
        "AIRFLOW__API__SECRET_KEY": signing_key,
        "AIRFLOW__API_AUTH__JWT_SECRET": signing_key,
        "AIRFLOW__CORE__DAGS_FOLDER": next(iter(import_module("devstats.dags").__path__)),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{addresses.airflow}/execution/",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "10",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home.path / "logins.json"),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "60",
        "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
        "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.25",
    }
