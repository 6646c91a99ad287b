import re
import subprocess
import sys
import time
from datetime import datetime

import httpx

from devstats.sandbox import scheduler
from tests.support import cluster
from tests.support.samples import BUILDING, guid, price, snapshot
from tests.support.waiting import until
from tests.system.scheduler.airflow import DAGS, ROOT


def test_only_live_ingest_ships_paused(airflow):
    assert [dag for dag in DAGS if airflow.call("GET", f"dags/{dag}")["is_paused"]] == [
        "live_ingest"
    ]
    assert airflow.call("GET", "importErrors")["import_errors"] == []


def test_parsing_loads_no_driver_and_opens_no_connection(site, airflow):
    program = """if True:
        import pathlib, runpy, sys
        def refuse(event, _):
            assert event != "socket.connect"
        sys.addaudithook(refuse)
        for dag in pathlib.Path("dags").glob("*.py"):
            runpy.run_path(dag)
        assert not {"confluent_kafka", "clickhouse_connect", "polars"} & sys.modules.keys()"""
    subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, env=scheduler.environment(site.home), check=True
    )


def test_an_executor_that_runs_no_callbacks_is_given_none(site, airflow):
    """Its scheduler would stop when the deadline is missed."""
    program = (
        "from devstats.airflow import deadline; print(type(deadline.after(1).callback).__name__)"
    )
    for executor, kind in (
        ("LocalExecutor", "Sync"),
        ("airflow.executors.base_executor.BaseExecutor", "Async"),
    ):
        environment = scheduler.environment(site.home) | {"AIRFLOW__CORE__EXECUTOR": executor}
        assert subprocess.check_output(
            [sys.executable, "-c", program], env=environment, text=True
        ).endswith(f"{kind}Callback\n")


def test_live_ingest_loads_and_hands_over_within_30_seconds(site, airflow, healthy):
    def runs():
        return airflow.call("GET", "dags/live_ingest/dagRuns?order_by=start_date")["dag_runs"]

    airflow.call("PATCH", "dags/live_ingest", {"is_paused": False})
    try:
        until(lambda: len(runs()) > 1 and runs()[1]["state"] == "running", 60, pause=0.5)
        site.publish([snapshot(2, 50)])
        site.publish([price(2, 51)], "prices")
        until(lambda: 51 in site.column("SELECT Version FROM $db.current_price"))
        until(lambda: site.versions()[2] == 50)
        first = runs()[0]
        assert first["state"] == "success"
        assert time.time() - datetime.fromisoformat(first["end_date"]).timestamp() < 30
    finally:
        airflow.call("PATCH", "dags/live_ingest", {"is_paused": True})
        until(lambda: not site.members("prices") and not site.members(), 60)


def test_a_stopped_consumer_alerts_once_and_a_healthy_system_never(
    site, airflow, receiver, healthy, statsd
):
    site.cli("consume", "prices", "--until-caught-up")
    assert airflow.run("devstats_watchdog") == "success"
    assert receiver.alerts == []

    site.publish([price(1, 60)], "prices", timestamp=int(time.time() - 61) * 1000)
    for _ in range(2):
        assert airflow.run("devstats_watchdog") == "success"
    [alert] = receiver.alerts
    assert "prices (stopped, lag 1" in alert
    assert alert.endswith("Runbook: docs/runbook.md#prices-late")

    site.cli("consume", "prices", "--until-caught-up")
    airflow.run("devstats_watchdog")
    assert [alert.split(".")[0] for alert in receiver.alerts[1:]] == ["devstats: Over: prices-late"]
    for metric in (
        "watchdog.heartbeat",
        "price_history.lag:1|g",
        "price_history.late_seconds",
        "layout.dead_letters",
    ):
        assert any(f"airflow.devstats.{metric}" in line for line in statsd[1])


def test_with_clickhouse_down_the_watchdog_alerts_and_the_page_says_so(
    site, airflow, receiver, healthy
):
    cluster.kill(site.home, "clickhouse")
    try:
        run = airflow.trigger("devstats_watchdog", {})
        assert "does not answer" in airflow.page("").text
        assert airflow.wait(run) == "success"
    finally:
        cluster.start(site.home)
    [alert] = receiver.alerts
    assert alert.endswith("#clickhouse-down")


def test_verify_alerts_on_a_difference_and_repairs_when_asked(site, airflow, receiver, healthy):
    whole = site.rows()
    site.alter(f"DELETE WHERE Id = '{guid(3)}'")

    assert airflow.run("dimension_verify", dimensions=["PropertyObject"]) == "failed"
    assert airflow.run("devstats_watchdog") == "success"
    [alert] = receiver.about("#tables-differ")
    assert "PropertyObject: 1 missing" in alert
    assert "Trigger dimension_verify with" in airflow.page("").text
    assert airflow.run("dimension_verify", repair=True) == "success"
    assert (site.rows(), "tables-differ" in site.findings()) == (whole, False)


def test_an_alerts_text_is_not_a_template(site, airflow, receiver, healthy):
    assert airflow.run("dimension_verify", **{"{{ 7*7 }} {% y": 1}) == "failed"
    assert len(until(lambda: receiver.about("{{ 7*7 }} {% y"))) == 1


def test_the_page_needs_a_login_and_shows_text_as_text(site, airflow):
    site.publish([snapshot(0, 9, Id=BUILDING, Name="<script>alert(1)</script>")], "Building")
    site.cli("backfill", "Building", "PropertyObject")
    paths = [
        "",
        "search",
        f"prices/{guid(1)}",
        f"prices/{guid(1)}/csv",
        "dead-letters",
        "missing/Layout",
    ]
    assert len(paths) == len(
        re.findall(r"@app.get", (ROOT / "plugins/devstats/airflow/page/app.py").read_text())
    )
    for path in paths:
        refusal = httpx.get(f"{site.home.addresses.airflow}/devstats/{path}")
        assert (refusal.status_code, "Log in</a>" in refusal.text) == (401, True)
        assert airflow.page(path).status_code == 200

    assert "The lease is free." in airflow.page("").text
    found = airflow.page(f"?object={guid(1)}").text
    assert "&lt;script&gt;alert(1)" in found
    assert "<script>alert" not in found
    assert "<b>x" not in airflow.page('?object="><b>x', check=False).text
