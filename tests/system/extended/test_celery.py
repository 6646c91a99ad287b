"""The DAG on the Celery executor, with a worker killed in mid-replay: `make celery`."""

import os
import re
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import port_for
import psutil
import pytest

from devstats.backfill import backfill, backfill_prices
from devstats.clickhouse.lease import live_claims
from devstats.contracts.streams import STREAMS
from devstats.kafka.publisher import publish
from devstats.sandbox import processes, scheduler
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.traffic import Traffic
from tests.support import cluster
from tests.support.site import Site
from tests.support.waiting import until
from tests.system.scheduler.airflow import ROOT, running_airflow

WORKERS = ("airflow-worker-a", "airflow-worker-b")
OBJECT_INSERT = rb"^INSERT INTO `\w+`\.dim_property_object"
# PostgreSQL refuses to run as root.
UNPRIVILEGED = {"user": "nobody"} if os.geteuid() == 0 else {}


@contextmanager
def server(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            until(lambda: port_for.api._accepts_connection(port, "127.0.0.1"))
            yield
        finally:
            process.terminate()


@pytest.fixture
def celery_settings():
    password, (postgres, redis) = secrets.token_hex(8), [port_for.select_random() for _ in "ab"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "password").write_text(password)
        if UNPRIVILEGED:
            shutil.chown(folder, "nobody")
        here = {"cwd": folder, **UNPRIVILEGED}
        init = ["initdb", "-D", "data", "-U", "airflow", "-E", "UTF8", "-A", "scram-sha-256"]
        subprocess.run(
            [*init, "--pwfile", "password"], check=True, stdout=subprocess.DEVNULL, **here
        )
        listen = ["-h", "127.0.0.1", "-p", str(postgres), "-k", ""]
        stack.enter_context(server(["postgres", "-D", "data", *listen], postgres, **here))
        listen = ["--bind", "127.0.0.1", "--port", str(redis), "--requirepass", password]
        stack.enter_context(server(["redis-server", *listen, "--save", ""], redis, **here))
        database = f"postgresql+psycopg://airflow:{password}@127.0.0.1:{postgres}/postgres"
        yield {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
            "AIRFLOW__CELERY__BROKER_URL": f"redis://:{password}@127.0.0.1:{redis}/0",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"db+{database}",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "20",
        }


def start_worker(site, name, variables):
    """With its own home, DAG folder and temporary folder."""
    folder = site.home.path / name
    shutil.copytree(ROOT / "dags", folder / "dags")
    own = {
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder / "dags"),
        "TMPDIR": str(folder),
    }
    options = ["--skip-serve-logs", "--concurrency", "2", "--celery-hostname", name]
    environment = scheduler.environment(site.home) | variables | own
    processes.spawn(
        site.home, name, [*scheduler.AIRFLOW, "celery", "worker", *options], environment
    )


def digests(site):
    """Leaves out `KafkaTime`, since the two sites publish their records at different times."""
    row = "tuple(* EXCEPT 'KafkaTime')"
    digest = f"SELECT count(), sum(cityHash64(toString({row}))) FROM $db.{{}} FINAL"
    return {stream.name: site.select(digest.format(stream.table)) for stream in STREAMS}


@pytest.mark.timeout(900)
def test_a_run_that_loses_a_worker_ends_with_the_same_tables(site, proxy, celery_settings):
    def seed(target):
        traffic = Traffic(Catalogue(20_000), target.servers.settings)
        publish(target.servers.kafka, traffic.everything(2))

    with Site(site.home) as local:
        seed(local)
        backfill(local.servers)
        backfill_prices(local.servers)
        expected = digests(local)
    seed(site)
    committed = []

    def kill_the_worker(_):
        committed.append(until(lambda: sum(site.offsets().values())))
        [claim] = until(
            lambda: len(found := live_claims(site.servers.clickhouse)) == 1 and found, 120
        )
        mark = psutil.Process(int(re.search(r"pid (\d+)", claim.holder)[1])).environ()[
            processes.MARK
        ]
        cluster.kill(site.home, mark.split("\n")[1])

    # A partition takes ten or eleven inserts, so the thirteenth belongs to the second.
    for _ in range(12):
        proxy.once(lambda forward: forward(), OBJECT_INSERT)
    proxy.once(kill_the_worker, OBJECT_INSERT)
    variables = celery_settings | {f"DEVSTATS_{name.upper()}": v for name, v in site.names.items()}
    variables |= {"DEVSTATS_CLICKHOUSE_URL": proxy.url, "DEVSTATS_REQUEST_TIMEOUT_SECONDS": "300"}

    with running_airflow(site, **variables) as airflow:
        airflow.call("PATCH", "dags/devstats_watchdog", {"is_paused": True})
        for name in WORKERS:
            start_worker(site, name, variables)
        run = airflow.backfill()
        assert airflow.wait(run) == "success"
        assert airflow.tasks(run)["dimension.replay[PropertyObject]"]["try_number"] == 2
        assert sum(bool(processes.find(site.home, name)) for name in WORKERS) == 1

    assert digests(site) == expected
    resumed = "SELECT max(Read) FROM $db.backfill_runs WHERE Dimension = 'PropertyObject'"
    assert site.column(resumed) == [sum(site.ends().values()) - committed[0]]
