"""What the loader does when a server, a record or the log is not what it should be."""

import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import port_for
import pytest
from kafka import KafkaProducer

from devstats.backfill import BackfillFailed
from devstats.contracts.offsets import Commit
from devstats.errors import Fatal, Missing
from devstats.loader.writer import Writer, _Written
from devstats.runs.run import open_run
from devstats.runs.steps import Steps
from tests.support.cluster import secure_config
from tests.support.samples import encode, guid, price, snapshot
from tests.support.site import Site, finish
from tests.support.waiting import until

OBJECTS = [snapshot(number) for number in range(1, 13)]


def test_an_absent_or_silent_server_is_named_within_15_seconds(site):
    closed = f"127.0.0.1:{port_for.select_random()}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        silent = f"127.0.0.1:{listener.getsockname()[1]}"
        began = time.monotonic()
        site.cli("status")
        # Four interpreters start at once, on cores that other tests share.
        start_up, began = 4 * (time.monotonic() - began), time.monotonic()
        runs = [
            (address, site.start("backfill", **{name: form.format(address)}))
            for address in (closed, silent)
            for name, form in (
                ("kafka_bootstrap_servers", "{}"),
                ("clickhouse_url", "http://u:s3cret@{}"),
            )
        ]
        for address, process in runs:
            assert f"{address} does not answer" in finish(process, 1).stderr.splitlines()[-1]
        assert time.monotonic() - began < 15 + start_up


@pytest.mark.parametrize(
    ("harm", "cure"),
    [
        pytest.param(
            "MODIFY SETTING table_readonly = 1",
            "RESET SETTING table_readonly",
            marks=pytest.mark.current_engine,
        ),
        ("MODIFY SETTING parts_to_throw_insert = 1", "RESET SETTING parts_to_throw_insert"),
    ],
)
def test_a_busy_server_is_retried_and_nothing_is_dead_lettered(site, harm, cure):
    site.publish(OBJECTS[:1])
    site.backfill()
    site.publish(OBJECTS[1:])
    site.alter(harm)
    with pytest.raises(BackfillFailed, match=r"\(code \d+\)"):
        site.backfill(retry_seconds=0.5)
    assert site.offsets() == {0: 0, 1: 0}

    threading.Timer(1, site.alter, [cure]).start()
    entry = site.backfill()

    assert entry.insert_errors > 0
    assert (len(site.rows()), site.dead_letters()) == (12, [])


def test_a_record_that_the_server_refuses_is_dead_lettered_alone(site):
    site.alter(f"ADD CONSTRAINT not_seven CHECK Id != '{guid(7)}'")
    site.publish(
        OBJECTS, partition=0, key=b"\xffkey", headers=[("trace", b"\x00\xfe"), ("x", None)]
    )

    entry = site.backfill()

    assert (entry.written, entry.rejected) == (11, 1)
    [letter] = site.select(
        """SELECT Offset, Reason, Value, hex(Key) AS Key,
                  arrayMap(h -> (h.1, hex(h.2)), Headers) AS Headers FROM $db.dead_letters"""
    )
    assert "not_seven" in letter.pop("Reason")
    assert letter == {
        "Offset": 6,
        "Value": encode(snapshot(7)).decode(),
        "Key": "FF6B6579",
        "Headers": [["trace", "00FE"], ["x", None]],
    }


def test_a_record_that_goes_astray_stops_the_commit(site, mocker):
    """No server can make a record vanish between the buffer and the insert."""
    site.publish(OBJECTS)
    mocker.patch.object(Writer, "_write", return_value=_Written(5, [], {}))
    with pytest.raises(BackfillFailed, match="Not every record is accounted for"):
        site.backfill()
    assert site.offsets() == {0: 0, 1: 0}


class NotUtf8(str):
    def encode(self, *_):
        return b"\xff\xfe"


def test_a_header_name_that_is_not_text_blocks_nothing(site):
    """Our own driver cannot send such a name. In a process of its own, since it could crash."""
    with closing(KafkaProducer(bootstrap_servers=site.home.addresses.kafka)) as producer:
        for stream, good in (("PropertyObject", snapshot(1)), ("prices", price(1))):
            # Enough records for Python to optimise the code that reads headers.
            for value in (b"?", *[encode(good)] * 100):
                sent = producer.send(site.topic(stream), value, None, [(NotUtf8(), b"1")], 0)
            sent.get(30)
    site.open_gate()

    site.cli("backfill", "PropertyObject")
    site.cli("consume", "prices", "--until-caught-up")
    assert len(site.rows()) == len(site.rows("prices")) == 1
    assert site.column("SELECT length(Headers) FROM $db.dead_letters FINAL") == [0, 0]


def test_a_missing_table_or_a_wrong_password_stops_at_once(site):
    wrong = site.home.addresses.clickhouse.replace("s3cret-ch", "s3cret-wrong")
    refused = site.cli("backfill", exits=1, clickhouse_url=wrong)
    site.sql("DROP TABLE $db.dim_layout")
    no_table = site.cli("backfill", "Layout", exits=1)
    no_database = site.cli("backfill", exits=1, database="nothing")

    assert "refused the login" in refused.stderr
    assert "no table" in no_table.stderr
    assert "Run `devstats migrate`" in no_database.stderr
    assert len(no_database.stderr.splitlines()) == 2
    assert "SELECT" not in no_database.stderr
    assert max(refused.seconds, no_table.seconds, no_database.seconds) < 5


def test_sasl_and_tls(site):
    site.publish(OBJECTS)
    for wrong in ({"sasl.password": "s3cret-wrong"}, {"ssl.ca.location": "probe"}):
        config = secure_config(site.home, **wrong)
        result = site.cli("backfill", exits=1, kafka_bootstrap_servers="", kafka_config=config)
        assert "refused the connection" in result.stderr
        assert result.seconds < 5
    assert site.rows() == []

    site.cli(
        "backfill",
        "PropertyObject",
        kafka_bootstrap_servers="",
        kafka_config=secure_config(site.home),
    )
    assert len(site.rows()) == 12


def test_the_users_kafka_properties_cannot_weaken_the_guarantee(site, proxy):
    risky = {"enable.auto.commit": True, "auto.commit.interval.ms": 10, "group.id": "theirs"}
    site.stop_inserts()
    with site.consuming(kafka=risky):
        until(lambda: site.offsets(live=True))
        site.publish(OBJECTS)
        until(lambda: site.column("SELECT count() FROM $db.troubles") == [1])
        time.sleep(0.5)
        # The start is pinned, and nothing that the server has not stored is committed.
        assert site.offsets(live=True) == {0: 0, 1: 0}
        site.allow_inserts()
        site.wait_until_caught_up()
    assert len(site.rows()) == 12
    assert site.servers.kafka.committed("theirs", site.servers.kafka.topic(site.topic())) == {}


def test_a_log_cut_before_the_run_is_confirmed_with_a_warning(site):
    site.publish(OBJECTS)
    site.expire(0, before=2)
    entry = site.backfill()
    assert (entry.outcome, entry.read) == ("confirmed", 10)
    assert site.gate().warnings == [
        "PropertyObject: retention had cut the log before the run (partition 0, offsets 0 to 1)"
    ]


def test_retention_that_overtakes_a_run_is_named_and_never_confirmed(site):
    site.publish(OBJECTS)
    with open_run(site.servers) as run:
        steps = Steps(run)
        plan = steps.reset("PropertyObject")
        site.expire(0, before=2)
        for _ in range(2):
            with pytest.raises(Fatal, match="partition 0, offsets 0 to 1: retention removed"):
                steps.replay(plan)
        with pytest.raises(Fatal, match="do not cover"):
            steps.confirm(plan)
    assert len(site.rows()) == 10
    assert "PropertyObject" in site.gate().unconfirmed


def test_an_open_transaction_is_named_and_never_confirmed(site):
    site.publish(OBJECTS[:4])
    producer = site.transaction()
    site.publish(OBJECTS[4:5], producer=producer)
    site.publish(OBJECTS[5:7])
    with pytest.raises(
        BackfillFailed, match="partition 0, offsets 2 to 3: a transaction is still open"
    ):
        site.backfill(retry_seconds=0.5)
    assert sorted(site.versions()) == [1, 2, 3, 4, 7]

    threading.Timer(1.5, producer.commit_transaction).start()
    assert site.backfill("committed").read == 2


@pytest.mark.usefixtures("one_partition_a_window")
@pytest.mark.parametrize("change", ["recreate_topic", "delete_topic", "replace_table"])
def test_a_topic_or_table_that_changes_under_the_run_fails_it(home, proxy, change):
    with Site(home, partitions=4) as site:
        site.publish(OBJECTS)

        def interfere(forward):
            reply = forward()
            if change == "replace_table":
                site.sql(
                    "CREATE OR REPLACE TABLE $db.dim_property_object AS $db.dim_property_object"
                )
            else:
                getattr(site, change)()
            if change == "recreate_topic":
                site.publish(OBJECTS * 2)
            return reply

        proxy.once(interfere)
        with pytest.raises(BackfillFailed, match=r"while it was \w+\. Start a new run"):
            site.backfill(clickhouse=proxy.url)
        assert "PropertyObject" in site.gate().unconfirmed


def test_a_compacted_log_finishes_and_gives_the_newest_rows(site):
    site.recreate_topic(
        **{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    )
    for version in range(1, 6):
        site.publish([snapshot(1, version)], key="one")
        time.sleep(0.02)

    until(lambda: site.backfill().read < 5)

    assert site.versions() == {1: 5}
    assert site.offsets() == site.ends()


@pytest.mark.parametrize("server_answers", [True, False])
def test_sigterm_commits_what_is_stored_and_exits_within_5_seconds(site, proxy, server_answers):
    site.publish([snapshot(n) for n in range(1, 30_001)])
    signalled = []

    def terminate(forward):
        process.send_signal(signal.SIGTERM)
        signalled.append(time.monotonic())
        time.sleep(0 if server_answers else 8)
        return forward()

    proxy.once(terminate)
    process = site.start("backfill", "PropertyObject", "Layout", clickhouse_url=proxy.url)
    finish(process, 1)

    assert time.monotonic() - signalled[0] < 5
    assert sum(site.offsets().values()) <= len(site.rows())
    assert site.offsets()[0] == (15_000 if server_answers else 0)
    assert "PropertyObject" in site.gate().unconfirmed


def test_a_partition_that_a_broker_does_not_know_yet_is_waited_for(site):
    """As when one broker lists a new partition, and the next one has not heard of it."""
    kafka, commits = site.servers.kafka, {2: Commit(0, "")}
    topic = kafka.topic(site.topic())
    with ThreadPoolExecutor() as threads:
        committing = threads.submit(kafka.commit, topic.name, topic, commits)
        assert wait([committing], timeout=1).not_done
        site.add_partition()
        committing.result()
    assert kafka.committed(topic.name, kafka.topic(topic.name)) == commits

    site.delete_topic()
    with pytest.raises(Missing, match="has no topic"):
        kafka.commit(topic.name, topic, commits)
