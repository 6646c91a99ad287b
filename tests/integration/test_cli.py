import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

import pytest

from devstats.backfill import backfill, backfill_prices
from tests.support.samples import BUILDING, guid, price, snapshot


def test_a_backfill_ends_in_a_table_and_each_log_line_has_the_correlation_id(site, proxy):
    site.publish([snapshot(1), snapshot(1, 2), snapshot(2, Price="?"), b"?", None], partition=0)
    proxy.once(lambda _: None)
    proxy.once(lambda _: None)

    result = site.cli("backfill", "--correlation-id", "100%s-ticket", clickhouse_url=proxy.url)

    table = [line.split() for line in result.stdout.splitlines()]
    assert table[0][:7] == [
        "Dimension",
        "Read",
        "Written",
        "Superseded",
        "Rejected",
        "Tombstones",
        "Seconds",
    ]
    assert table[7][:6] == ["PropertyObject", "5", "2", "1", "1", "1"]
    assert "1 values did not fit" in result.stdout
    assert "Retrying" in result.stderr
    assert all("[100%s-ticket]" in line for line in result.stderr.splitlines())
    assert "\x1b" not in result.stderr + result.stdout


def test_a_terminal_gets_progress_bars(site):
    site.publish([snapshot(1)])
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "devstats", "backfill"]
    screen = b""
    with subprocess.Popen(command, env=site.environment() | {"TERM": "xterm"}, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert "━" in screen.decode()


def test_a_failed_backfill_still_reports_as_json(site):
    site.delete_topic()
    report = site.json("backfill", "Layout,property_object", exits=1)
    assert [entry["outcome"] for entry in report["dimensions"]] == ["confirmed", "failed"]


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["backfill", "Buildings"], {}, "Did you mean 'Building'?"),
        (["backfill", "--from", "yesterday"], {}, "earliest, committed"),
        (["prices", "x", "--as-of", "soon"], {}, "is not a date"),
        (["backfill"], {"kafka_config": '{"stats_cb": "x"}'}, "stats_cb"),
        (
            ["status"],
            {"clickhouse_url": "", "clickhouse_url_file": "none"},
            "cannot read that file",
        ),
        (["status"], {"batch_size": "0"}, "DEVSTATS_BATCH_SIZE"),
        (["status"], {"database": "a`b"}, "DEVSTATS_DATABASE"),
        (
            ["status"],
            {"kafka_config": '{"sasl.password": s3cret}'},
            "DEVSTATS_KAFKA_CONFIG is not JSON",
        ),
        (["backfill"], {"kafka_config": '{"sasl.pasword": "s3cret"}'}, "sasl.pasword"),
        (["backfill"], {"clickhouse_url": "http://u:s3cret/x@h:1"}, "malformed"),
        (["backfill"], {"clickhouse_url": "u:s3cret@h:1"}, "malformed"),
        (
            ["backfill"],
            {"clickhouse_url": "http://u:s3cret@127.0.0.1:1/other"},
            "DEVSTATS_DATABASE",
        ),
        (["backfill"], {"kafka_bootstrap_servers": ""}, "DEVSTATS_KAFKA_BOOTSTRAP_SERVERS"),
        (
            ["backfill"],
            {"kafka_bootstrap_servers": "", "clickhouse_url": ""},
            "devstats sandbox up",
        ),
    ],
)
def test_bad_usage_is_a_line_or_two_with_the_cause(site, arguments, variables, cause):
    result = site.cli(*arguments, exits=2, **variables)
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) <= 2


def test_prices_shows_hierarchy_history_and_chart(site, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    site.publish_catalogue(objects=1)
    site.publish([snapshot(0, 2, Id=BUILDING, Name="[bold]\x1b[2J")], "Building")
    site.publish([price(1, 3), price(1, 4, ChangedAt="2026-04-01T00:00:00Z")], "prices")
    backfill(site.servers)
    backfill_prices(site.servers)

    text = site.cli("prices", guid(1).upper()).stdout
    for part in ("Имя Project", "[bold]\\x1b[2J", "+33.33%", "┌", "Current price: 402.00 RUB"):
        assert part in text
    assert [point["price"] for point in site.json("prices", guid(1))["history"]] == [
        "301.50",
        "402.00",
    ]
    assert "Check the Id" in site.cli("prices", guid(2), exits=1).stderr


def test_help_loads_no_driver_and_the_library_no_airflow():
    def modules_after(statement):
        program = f"{statement}; import json, sys; print(json.dumps(list(sys.modules)))"
        return set(json.loads(subprocess.check_output([sys.executable, "-c", program])))

    assert not modules_after("import devstats.cli.app") & {"confluent_kafka", "clickhouse_connect"}
    assert "airflow" not in modules_after("import devstats.backfill, devstats.cli.session")


def test_json_logs_a_secret_from_a_file_and_the_version(site, tmp_path):
    (tmp_path / "url").write_text(f"{site.home.addresses.clickhouse}\n")
    variables = {
        "clickhouse_url": "",
        "clickhouse_url_file": tmp_path / "url",
        "log_format": "json",
    }
    result = site.cli("backfill", "Layout", "--correlation-id", "ticket-7", **variables)

    lines = [json.loads(line) for line in result.stderr.splitlines()]
    assert {line["correlation_id"] for line in lines} == {"ticket-7"}
    assert (lines[-1]["level"], lines[-1]["message"]) == ("info", "Layout: confirmed, lag 0")
    assert site.cli("--version").stdout == f"devstats {version('devstats')}\n"


def test_doctor_warns_of_no_backfill_and_fails_on_a_missing_topic(site):
    assert "devstats backfill" in site.cli("doctor").stdout
    assert (
        "nowhere.developer-upserted.v1"
        in site.cli("doctor", exits=1, topic_prefix="nowhere").stdout
    )


def test_doctor_warns_of_a_compacted_price_topic(site):
    site.recreate_topic("prices", **{"cleanup.policy": "compact"})
    [retention] = [result for result in site.json("doctor") if result["check"] == "Retention"]
    assert (retention["state"], "is compacted" in retention["detail"]) == ("warning", True)


def test_a_suggestion_for_records_that_nothing_can_read_fails(site):
    site.publish([b"\x00\x00\x00\x00\x07\x02avro"] * 3)
    said = site.cli("inspect", "--suggest", exits=1).stderr
    assert "No record of PropertyObject gives a row" in said
    assert "Building has no records" in said


def test_a_cluster_is_refused_for_tables_that_are_not_replicated(site):
    assert "not replicated" in site.cli("migrate", "--cluster", "main", exits=2).stderr
    assert site.column("SELECT count() FROM $db.mappings WHERE Cluster != ''") == [0]
