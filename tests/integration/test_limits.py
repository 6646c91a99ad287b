"""Stalls, memory, proxies, and ways to end in a traceback."""

import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.proxy import ROW_INSERT, body_limit, reply
from tests.support.samples import encode, price, snapshot
from tests.support.site import finish
from tests.support.waiting import until

MAX_MEGABYTES = 400


def peak_megabytes(process, exits=0):
    peak, watched = 0, psutil.Process(process.pid)
    while process.poll() is None:
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.01)
    finish(process, exits)
    return peak / 1e6


def publish_padded(site, count, size, **config):
    producer = site.new_producer(**{"linger.ms": 50, **config})
    for number in range(1, count + 1):
        producer.produce(site.topic(), encode(snapshot(number, Text="x" * size)))
        if number % (2**28 // size) == 0:
            producer.flush()
    producer.flush()


def test_a_partition_that_is_added_under_a_live_consumer_is_read_within_15_seconds(site):
    site.start("consume", "dimensions")
    site.wait_until_caught_up()
    site.publish([snapshot(1)], partition=site.add_partition())
    until(site.rows, 15)


@pytest.mark.parametrize(("count", "size"), [(60_000, 20_000), (200, 7_000_000)])
def test_memory_is_bounded_whatever_the_compression(site, count, size):
    publish_padded(site, count, size, **{"compression.type": "zstd"})
    assert peak_megabytes(site.start("backfill", "PropertyObject")) < MAX_MEGABYTES
    assert site.column("SELECT uniqExact(Id) FROM $db.dim_property_object") == [count]


def test_memory_is_bounded_whatever_the_headers(site):
    for _ in range(6):
        site.publish([b"?"] * 500, headers={"trace": b"x" * 100_000})
    assert peak_megabytes(site.start("consume", "dimensions", "--until-caught-up")) < MAX_MEGABYTES
    assert peak_megabytes(site.start("dlq", "replay"), exits=1) < MAX_MEGABYTES
    assert len(site.dead_letters()) == 3000


def test_requests_shrink_to_a_proxys_body_limit(site, proxy):
    site.publish([snapshot(n, Text="x" * 2000) for n in range(1, 6001)])
    proxy.always = body_limit(2**20)
    for command in ("backfill", "verify"):
        site.cli(command, "PropertyObject", clickhouse_url=proxy.url, retry_seconds=2)
    assert (len(site.rows()), site.column("SELECT count() FROM $db.troubles")) == (6000, [0])

    site.publish([snapshot(1, 2, Text="x" * 2**20)])
    said = site.cli("backfill", "PropertyObject", exits=1, clickhouse_url=proxy.url).stderr
    assert "HTTP 413" in said


@pytest.mark.parametrize("status", [404, 429, 502])
def test_a_proxys_status_is_quoted(site, proxy, status):
    proxy.always = lambda *_: reply(status)
    said = site.cli("backfill", exits=1, clickhouse_url=proxy.url, retry_seconds=0).stderr
    assert f"HTTP {status}" in said
    assert "does not answer" not in said


def test_an_error_that_cannot_pass_ends_a_live_consumer(site, proxy):
    site.open_gate()
    site.publish([price(1)], "prices")
    status, headers, content = reply(500, b"Code: 48. DB::Exception: No. (NOT_IMPLEMENTED)")
    refusal = status, [*headers, ("X-ClickHouse-Exception-Code", "48")], content
    proxy.always = lambda forward, body: refusal if re.search(ROW_INSERT, body) else forward()
    said = finish(site.start("consume", "prices", clickhouse_url=proxy.url), 1, seconds=20).stderr
    assert "NOT_IMPLEMENTED" in said


def test_a_failed_ledger_write_is_the_runs_error(site):
    site.sql("ALTER TABLE $db.backfill_runs ADD CONSTRAINT no CHECK Outcome != 'replayed'")
    assert "VIOLATED_CONSTRAINT" in site.cli("backfill", "Layout", exits=1).stderr


@pytest.mark.parametrize("redirection", [">&-", "| true"])
def test_a_closed_stdout_is_no_traceback(site, redirection):
    command = f"{site.python or sys.executable} -m devstats backfill Layout {redirection}"
    said = subprocess.run(
        command,
        shell=True,
        env=site.environment(),
        cwd=site.home.path,
        capture_output=True,
        text=True,
    ).stderr
    assert "confirmed" in said
    assert not re.search("Traceback|Exception|Error", said)


def test_ctrl_c_during_start_up_ends_the_command_with_no_traceback(site, tmp_path):
    # A pipe in place of a settings file holds the command after its imports, before its work.
    os.mkfifo(settings := tmp_path / "settings")
    process = site.start("consume", "dimensions", kafka_config="", kafka_config_file=settings)
    with settings.open("w") as pipe:
        pipe.write("{}")
        process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=20)[1], process.returncode) == ("", -signal.SIGINT)


def test_a_kafka_property_that_takes_a_function_is_bad_usage(site):
    assert "stats_cb" in site.cli("backfill", exits=2, kafka_config='{"stats_cb":"x"}').stderr
