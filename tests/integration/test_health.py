import time
from datetime import UTC, datetime

import port_for
import pytest

from devstats.backfill import BackfillFailed, backfill
from devstats.clickhouse import lease
from devstats.health.check import check
from devstats.runs.run import open_run
from tests.support.samples import guid, price, snapshot
from tests.support.waiting import until


def kinds(servers):
    return [finding.kind for finding in check(servers).findings if finding.needs_attention]


def seconds_ago(seconds):
    return int((time.time() - seconds) * 1000)


def test_a_healthy_system_on_one_screen(site):
    site.publish_catalogue()
    backfill(site.servers)
    lines = site.cli("status").stdout.splitlines()

    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert lines[7].split() == ["PropertyObject", "4", "2026-03-01", "09:30:45", "off", "0", "-"]
    assert "The gate is open. The lease is free." in lines
    assert any("DEVSTATS_NOTIFIER is not set" in line for line in lines)


def test_a_consumer_never_started_is_off_and_a_quiet_night_is_healthy(site):
    site.open_gate()
    site.publish_catalogue()
    site.publish([price(1)], "prices", timestamp=seconds_ago(9999))
    backfill(site.servers)
    prices = check(site.servers).streams[-1]
    assert (prices.consumer, prices.lag, kinds(site.servers)) == ("off", 1, [])

    with site.consuming("prices"):
        site.wait_until_caught_up("prices")
        assert check(site.servers).streams[-1].consumer == "running"
    producer = site.transaction()
    site.publish([price(1, 2)], "prices", producer=producer, timestamp=seconds_ago(9999))
    producer.abort_transaction()
    until(lambda: site.ends("prices")[0] == 3)

    prices = check(site.servers).streams[-1]
    assert (prices.consumer, prices.late_seconds, kinds(site.servers)) == ("stopped", 0, [])


def test_lateness_is_the_age_of_the_oldest_unread_record(site):
    site.open_gate()
    with site.consuming("prices", "PropertyObject", "Layout"):
        for stream in ("prices", "PropertyObject", "Layout"):
            site.wait_until_caught_up(stream)
    site.publish([price(1)], "prices", timestamp=seconds_ago(30))
    site.publish([snapshot(1)], timestamp=seconds_ago(90))
    assert kinds(site.servers) == []

    site.publish([price(1, 2)], "prices", partition=1, timestamp=seconds_ago(70))
    for stream in ("PropertyObject", "Layout"):
        site.publish([snapshot(2)], stream, partition=1, timestamp=seconds_ago(400))

    status = site.json("status", exits=1)
    assert [finding["kind"] for finding in status["findings"]] == ["dimensions-late", "prices-late"]
    assert 70 <= status["streams"][-1]["late_seconds"] < 90
    assert "devstats consume prices" in status["findings"][1]["action"]


def test_with_a_server_down_lag_is_unknown_and_never_zero(site):
    closed = f"127.0.0.1:{port_for.select_random()}"
    no_kafka = site.cli("status", exits=1, kafka_bootstrap_servers=closed).stdout
    no_clickhouse = site.json("status", exits=1, clickhouse_url=f"http://{closed}")

    assert no_kafka.splitlines()[2].split() == ["Developer", "0", "-", *["unknown"] * 3]
    assert f"(kafka-down): Kafka at {closed}" in no_kafka
    assert [finding["kind"] for finding in no_clickhouse["findings"]] == ["clickhouse-down"]
    assert {(state["rows"], state["lag"]) for state in no_clickhouse["streams"]} == {(None, None)}


def test_a_missing_topic_is_a_finding(site):
    site.delete_topic("Layout")
    [finding] = check(site.servers).findings
    assert (finding.kind, site.topic("Layout") in finding.problem) == ("check-failed", True)


def test_a_failed_run_insert_errors_and_dead_letters_are_findings(site):
    site.publish([{"Id": guid(1), "Version": 1}, b"?"])
    site.stop_inserts()
    with pytest.raises(BackfillFailed):
        site.backfill(retry_seconds=0)
    assert kinds(site.servers) == ["run-failed", "insert-errors"]

    site.allow_inserts()
    site.sql("TRUNCATE TABLE $db.troubles")
    site.backfill()
    assert kinds(site.servers) == ["dead-letters"]


def test_a_lease_held_too_long_is_a_finding(site, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    with open_run(site.servers, "slow"):
        assert kinds(site.servers) == []
        until(lambda: kinds(site.connect(max_duration_seconds=1)) == ["lease-too-long"])


def test_a_gap_has_a_likely_cause_and_the_conf_that_repairs_it(site):
    site.publish_catalogue()
    site.publish([snapshot(7, LayoutId=guid(77), UpsertedAt=datetime.now(UTC).isoformat())])
    backfill(site.servers)
    assert ([gap.ids for gap in check(site.servers).gaps], kinds(site.servers)) == (
        [[guid(77)]],
        [],
    )

    site.alter("DELETE WHERE true", "Building")
    lost, finding = check(site.servers).findings[:2]
    assert lost.kind == "rows-lost"
    assert finding.needs_attention
    assert "rows were deleted" in finding.problem
    assert '{"dimensions": ["Building"]}' in finding.action


def test_ids_that_go_missing_faster_than_the_sample_turns_over_still_alert(site):
    seen = []
    for hour in (1, 2):
        time = f"2026-01-01T0{hour}:00:00Z"
        numbers = range(hour * 1000, hour * 1000 + 150)
        site.publish(
            [
                {"Id": guid(n), "Version": 1, "LayoutId": guid(n), "UpsertedAt": time}
                for n in numbers
            ]
        )
        site.backfill()
        seen.append(set(check(site.servers).findings[0].items))
    assert seen[0] & seen[1]
    assert seen[1] - seen[0]
