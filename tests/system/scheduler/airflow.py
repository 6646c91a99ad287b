"""A real Airflow over one site, driven through its REST API."""

import json
from contextlib import contextmanager
from pathlib import Path

from devstats.sandbox import lifecycle, processes, rest
from tests.support.waiting import until

ROOT = Path(__file__).parents[3]
DAGS = (
    "dimension_rebuild",
    "dimension_backfill",
    "dimension_verify",
    "devstats_watchdog",
    "live_ingest",
)


@contextmanager
def running_airflow(site, **variables):
    settings = {f"DEVSTATS_{name.upper()}": value for name, value in site.names.items()}
    try:
        lifecycle.start_airflow(site.home, settings | {"PYTHONPATH": str(ROOT)} | variables)
        until(lambda: all(rest.has_dag(site.home.addresses, dag) for dag in DAGS), 90, pause=1)
        yield Airflow(site.home)
    finally:
        processes.stop(site.home, "airflow")


class Airflow(rest.AirflowApi):
    def __init__(self, home):
        super().__init__(home.addresses)
        self._logs = home.path / "airflow" / "logs"

    def backfill(self, **conf):
        return self.trigger("dimension_backfill", conf)

    def run(self, dag, **conf):
        return self.wait(self.trigger(dag, conf))

    def state(self, run):
        return self.call("GET", run)["state"]

    def tasks(self, run):
        """By name, such as `dimension.replay[Layout]`."""
        return {
            task["task_id"] + (f"[{task['rendered_map_index']}]" * (task["map_index"] >= 0)): task
            for task in self.call("GET", f"{run}/taskInstances?limit=100")["task_instances"]
        }

    def states(self, run):
        return {name: task["state"] for name, task in self.tasks(run).items()}

    def clear(self, run, task):
        body = {
            "dag_run_id": task["dag_run_id"],
            "task_ids": [[task["task_id"], task["map_index"]]],
            "include_downstream": True,
            "dry_run": False,
        }
        self.call("POST", f"{run.split('/dagRuns')[0]}/clearTaskInstances", body)

    def log(self, run, task_id="*"):
        """The entries of the tasks' log files."""
        _, dag, _, run_id = run.split("/")
        files = self._logs.glob(f"dag_id={dag}/run_id={run_id}/task_id={task_id}/**/*.log")
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]
