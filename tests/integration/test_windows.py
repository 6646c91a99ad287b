"""A window is decoded newest first, and stored in several batches under one commit."""

import re
import threading
import time

import pytest

from devstats.contracts.counts import Counts
from devstats.errors import Stopped
from devstats.loader import window
from devstats.loader.writer import INSERTS_A_BATCH
from tests.support.proxy import ROW_INSERT
from tests.support.samples import guid, snapshot
from tests.support.waiting import until

RECORDS = 4 * INSERTS_A_BATCH - 1


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(window, "CHUNK_RECORDS", INSERTS_A_BATCH)


def test_a_live_consumer_stays_in_its_group_through_a_long_window_of_quick_batches(site, proxy):
    sent = site.publish([snapshot(n) for n in range(1, 400)], partition=0)
    for _ in sent:
        proxy.once(lambda forward: time.sleep(0.04) or forward())

    with site.consuming(kafka={"max.poll.interval.ms": 3000}, clickhouse=proxy.url, batch_size=1):
        site.wait_until_caught_up()
    # Put out of its group, it would have read the window again.
    assert sum(bool(re.search(ROW_INSERT, text)) for text in proxy.statements) == len(sent)


def test_nothing_of_a_window_is_committed_before_its_oldest_record_is_stored(site, proxy):
    site.publish([snapshot(n) for n in range(1, RECORDS + 1)], partition=0)
    seen, reports = [], []

    def look(forward):
        until(lambda: len(site.rows()) == RECORDS - 1)
        time.sleep(0.5)
        seen.append((len(site.rows()), site.offsets()[0]))
        return forward()

    def look_at_the_oldest(forward, body):
        is_oldest = re.search(ROW_INSERT, body) and guid(1).encode() in body
        return look(forward) if is_oldest else forward()

    proxy.always = look_at_the_oldest
    entry = site.backfill(clickhouse=proxy.url, batch_size=1, on_progress=reports.append)

    assert seen == [(entry.written - 1, 0)]
    assert [report.counts for report in reports if report.counts.read] == [
        Counts(read=RECORDS, written=RECORDS)
    ]


def test_a_stop_does_not_wait_for_the_rest_of_a_window(site, proxy):
    site.publish([snapshot(n) for n in range(1, RECORDS + 1)], partition=0)
    stop = threading.Event()
    proxy.once(lambda forward: stop.set() or forward())

    with pytest.raises(Stopped):
        site.backfill(clickhouse=proxy.url, batch_size=1, stop=stop)
    assert (len(site.rows()) < RECORDS, site.offsets()[0]) == (True, 0)

    site.backfill("committed")
    assert len(site.rows()) == RECORDS
