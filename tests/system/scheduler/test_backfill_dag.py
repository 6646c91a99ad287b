import time

import httpx
import pytest

from devstats.backfill import backfill
from devstats.clickhouse import dead_letters
from devstats.contracts.streams import STREAMS
from devstats.migrate import migrate
from devstats.runs.run import open_run
from tests.support import cluster
from tests.support.samples import ALL_DIMENSIONS, guid, price, snapshot
from tests.support.waiting import until
from tests.system.scheduler.conftest import DEADLINE_SECONDS

STEPS = ("reset_offsets", "replay", "wait_for_lag")
PRICE_TASKS = [f"price_history.{step}" for step in STEPS]


def ledger_id(run):
    return run.removeprefix("dags/").replace("/dagRuns/", "/")


def test_happy_path(site, airflow, statsd):
    site.publish([price(1, 3)], "prices")
    run = airflow.backfill(correlation_id="ticket-7")

    assert airflow.wait(run) == "success"
    mapped = [f"dimension.{step}[{name}]" for step in STEPS for name in ALL_DIMENSIONS]
    everything = ["check_conf", *mapped, "confirm", "gate", *PRICE_TASKS]
    assert airflow.states(run) == dict.fromkeys(everything, "success")
    assert all(site.offsets(name) == site.ends(name) for name in [*ALL_DIMENSIONS, "prices"])
    assert (len(site.rows()), site.select("SELECT * FROM $db.dimension_gaps")) == (4, [])
    assert guid(1) in [fact["PropertyObjectId"] for fact in site.rows("prices")]

    events = {e["name"]: e for e in airflow.call("GET", "assets/events")["asset_events"]}
    assert events["devstats_dimensions"]["extra"]["dimensions"] == ALL_DIMENSIONS
    assert {f"{site.name}.{stream.table}" for stream in STREAMS} <= events.keys()
    assets = airflow.call("GET", f"assets?name_pattern={site.topic('Layout')}")["assets"]
    assert "dimension.replay" in [task["task_id"] for task in assets[0]["consuming_tasks"]]
    ours = [entry["event"] for entry in airflow.log(run) if entry.get("logger") == "devstats"]
    assert len(ours) > 20
    assert all(line.startswith("[ticket-7] ") for line in ours)
    assert "s3cret" not in str(airflow.log(run))
    for metric in ("written:4|c", "backfill_lag:0|g", "duration:"):
        assert any(f"airflow.devstats.property_object.{metric}" in line for line in statsd[1])


def test_recovery_of_one_dimension(site, airflow):
    backfill(site.servers)
    whole = site.rows()
    site.alter(f"DELETE WHERE Id = '{guid(1)}'")
    others = {name: site.commits(name) for name in [*ALL_DIMENSIONS[:5], "prices"]}

    run = airflow.backfill(dimensions=["PropertyObject"])

    assert airflow.wait(run) == "success"
    assert site.rows() == whole
    assert {name: site.commits(name) for name in others} == others
    assert [airflow.states(run)[task] for task in PRICE_TASKS] == ["skipped"] * 3


def test_concurrent_start_is_blocked_and_a_stalled_run_alerts_once(site, airflow, receiver):
    """`max_active_runs` holds back a second run; only the lease holds back a run from elsewhere."""
    with open_run(site.servers, "from-a-laptop"):
        commits = site.commits("Layout")
        first = airflow.backfill(dimensions=["Layout"])
        until(lambda: "held by run from-a-laptop" in str(airflow.log(first)), pause=1)
        until(lambda: receiver.about(first.split("/")[-1]), DEADLINE_SECONDS + 20)
        second = airflow.backfill(dimensions=["Layout"])
        time.sleep(3)
        assert (airflow.state(first), airflow.state(second)) == ("running", "queued")
        assert site.commits("Layout") == commits

    assert (airflow.wait(first), airflow.wait(second)) == ("success", "success")
    assert airflow.call("GET", first)["end_date"] <= airflow.call("GET", second)["start_date"]
    [alert] = receiver.about(first.split("/")[-1])
    assert "past its deadline and still running" in alert


def test_one_dimension_fails_five_finish_and_clearing_it_completes_the_run(site, airflow, receiver):
    site.publish([b"{{ 7*7 }}"] * 3, "Building")
    run = airflow.backfill(prices=False)

    assert airflow.wait(run) == "failed"
    before = airflow.tasks(run)
    failed = before["dimension.replay[Building]"]
    assert (failed["state"], failed["try_number"]) == ("failed", 1)
    others = [name for name in ALL_DIMENSIONS if name != "Building"]
    assert {before[f"dimension.wait_for_lag[{name}]"]["state"] for name in others} == {"success"}
    assert before["confirm"]["state"] == "upstream_failed"
    [alert] = until(lambda: receiver.about(f"{run.split('/')[-1]} failed"))
    assert "Building: 3 of 4 records are open dead letters" in alert

    dead_letters.discard(site.servers.clickhouse, dead_letters.Filter())
    airflow.clear(run, failed)

    assert airflow.wait(run) == "success"
    rerun = [name for name, task in airflow.tasks(run).items() if task["try_number"] > 1]
    assert rerun == ["dimension.replay[Building]"]
    assert "Building: replaying 0 offsets" in str(airflow.log(run, "dimension.replay"))


def test_a_closed_gate_skips_prices_and_names_what_is_unconfirmed(site, airflow):
    site.sql("TRUNCATE TABLE $db.backfill_runs")
    backfill(site.servers, ALL_DIMENSIONS[:4])
    run = airflow.backfill(dimensions=["Layout"], prices=True)

    assert airflow.wait(run) == "success"
    assert {airflow.states(run)[task] for task in ["gate", *PRICE_TASKS]} == {"skipped"}
    assert "The gate is closed: PropertyObject had no" in str(airflow.log(run, "gate"))


def test_a_typo_in_the_conf_fails_the_run_before_anything_is_touched(site, airflow):
    commits = site.commits()
    run = airflow.backfill(dimension=["PropertyObject"])

    assert airflow.wait(run) == "failed"
    assert airflow.tasks(run)["check_conf"]["try_number"] == 1
    assert "Did you mean 'dimensions'?" in str(airflow.log(run))
    assert site.commits() == commits
    said = [entry["event"] for entry in airflow.log(run) if entry.get("level") == "error"]
    assert said[-1].startswith("Unknown conf key 'dimension'")
    finding = site.findings()["run-failed"]
    assert (finding["subject"], "Unknown conf key" in finding["problem"]) == (ledger_id(run), True)

    run = airflow.backfill(dimensions=["Layouts"])
    assert airflow.wait(run) == "failed"
    assert "Did you mean 'Layout'?" in str(airflow.log(run))
    with pytest.raises(httpx.HTTPStatusError, match="400"):
        airflow.backfill(prices="sometimes")


def test_a_run_that_is_marked_failed_by_hand_needs_attention_until_the_next(site, airflow):
    run = airflow.backfill(dimensions=["Layout"])
    assert airflow.wait(run) == "success"
    assert ledger_id(run) not in str(site.findings())
    airflow.call("PATCH", run, {"state": "failed"})

    until(lambda: "marked failed by hand" in str(site.findings()))
    assert airflow.run("dimension_backfill", dimensions=["Layout"]) == "success"
    assert ledger_id(run) not in str(site.findings())


def test_a_run_that_fails_while_clickhouse_is_away_is_recorded_by_the_watchdog(
    site, airflow, receiver
):
    cluster.kill(site.home, "clickhouse")
    try:
        run = airflow.backfill(typo=1)
        until(lambda: receiver.about(f"{run.split('/')[-1]} failed"), 60)
    finally:
        cluster.start(site.home)
    assert airflow.run("devstats_watchdog") == "success"
    assert ledger_id(run) in str(site.json("status", exits=1)["findings"])


def test_the_dags_take_a_mapped_dimension_and_rebuild_it(site, airflow):
    site.create_topic("section-upserted.v1")
    site.publish([{"Id": guid(1), "Version": 1}], "section-upserted.v1")
    migrate(site.servers, mapping="[Section]")
    try:
        assert airflow.run("dimension_backfill", dimensions=["Section"], prices=False) == "success"
        site.sql(f"INSERT INTO $db.dim_section (Id, SourceVersion) VALUES ('{guid(2)}', 1)")
        run = airflow.trigger(
            "dimension_rebuild", {"streams": ["Section", "Layout"], "drop_unlogged": True}
        )
        assert airflow.wait(run) == "success"
        assert set(airflow.states(run)) == {"check_conf", "rebuild[Layout]", "rebuild[Section]"}
        assert site.column("SELECT Id FROM $db.dim_section") == [guid(1)]
        assert airflow.run("dimension_rebuild", streams=["Section"], undo=True) == "success"
        assert site.column("SELECT uniqExact(Id) FROM $db.dim_section") == [2]
    finally:
        migrate(site.servers, mapping="")


def test_a_task_that_is_told_to_stop_lets_go_of_the_lease(site, airflow):
    site.publish([snapshot(1, 2)])
    site.alter("MODIFY SETTING table_readonly = 1")
    try:
        run = airflow.backfill(dimensions=["PropertyObject"])
        until(lambda: site.column("SELECT count() FROM $db.troubles")[0], pause=0.5)
        assert "dimension_backfill/manual" in site.cli("backfill", exits=3).stderr
        airflow.call("PATCH", run, {"state": "failed"})
        until(lambda: "stopped" in site.column("SELECT Outcome FROM $db.backfill_runs"), 15)
    finally:
        site.alter("MODIFY SETTING table_readonly = 0")
    until(lambda: site.json("status", exits=1)["lease"] is None, 5)
