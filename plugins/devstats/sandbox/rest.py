"""The few calls to the sandbox Airflow's REST API that the demo and the benchmark need."""

import time
from collections.abc import Mapping
from typing import Any

import httpx

from devstats.sandbox.home import Addresses
from devstats.sandbox.scheduler import USER


class AirflowApi:
    def __init__(self, addresses: Addresses) -> None:
        self._http = httpx.Client(base_url=addresses.airflow, timeout=30, trust_env=False)
        login = {"username": USER, "password": addresses.password}
        token = self._http.post("/auth/token", json=login).raise_for_status().json()
        self._http.headers["Authorization"] = f"Bearer {token['access_token']}"

    def call(self, method: str, path: str, body: object = None) -> Any:
        return self._http.request(method, f"/api/v2/{path}", json=body).raise_for_status().json()

    def page(self, path: str, check: bool = True) -> httpx.Response:
        answer = self._http.get(f"/devstats/{path}", follow_redirects=True)
        return answer.raise_for_status() if check else answer

    def trigger(self, dag: str, conf: Mapping[str, object]) -> str:
        """Starts a run and returns its path in the API."""
        run = self.call("POST", f"dags/{dag}/dagRuns", {"logical_date": None, "conf": conf})
        return f"dags/{dag}/dagRuns/{run['dag_run_id']}"

    def wait(self, run: str) -> str:
        """The run's final state."""
        while (state := self.call("GET", run)["state"]) not in ("success", "failed"):
            time.sleep(0.5)
        return str(state)


def has_dag(addresses: Addresses, dag: str) -> bool:
    try:
        return not AirflowApi(addresses).call("GET", f"dags/{dag}")["is_stale"]
    except httpx.HTTPError:
        return False
