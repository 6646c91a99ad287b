"""A window is decoded newest first, and stored in several batches under one commit."""

import itertools
import re
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devstats.contracts.counts import Counts
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Mark
from devstats.contracts.records import Fetch, StoredRecord
from devstats.contracts.streams import DIMENSIONS, PRICES, named
from devstats.errors import Stopped
from devstats.loader import window
from devstats.loader.batch import batches
from devstats.loader.writer import INSERTS_A_BATCH
from tests.support.proxy import ROW_INSERT
from tests.support.samples import encode, guid, price, snapshot

OBJECTS = named("PropertyObject")
MEGABYTE = b"x" * 2**20


def decoded(bodies, max_rows=1000, stream=OBJECTS):
    records = [StoredRecord(0, offset, encode(one)) for offset, one in enumerate(bodies)]
    fetch = Fetch(records, {0: Mark.at(len(records))})
    return list(batches([fetch], Decoder(stream), max_rows))


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 5))), st.integers(1, 4))
def test_each_ids_last_record_of_its_highest_version_is_the_last_written(changes, max_rows):
    *earlier, last = made = decoded([snapshot(*change) for change in changes], max_rows)

    written = {key: (row[1], row[4]) for batch in made for key, row in batch.rows.items()}
    ranked = sorted((version, offset, number) for offset, (number, version) in enumerate(changes))
    assert written == {guid(number): (version, offset) for version, offset, number in ranked}
    assert sum(batch.counts.read for batch in made) == len(changes)
    assert all(batch.counts.unaccounted == len(batch.rows) <= max_rows for batch in made)
    assert [batch.marks for batch in earlier] == [None] * len(earlier)
    assert last.marks == {0: Mark.at(len(changes))}


def test_versions_in_order_give_one_row_an_id_however_far_apart():
    made = decoded([snapshot(n, version) for version in (1, 2, 3) for n in range(1, 11)], 2)
    assert [row[1] for batch in made for row in batch.rows.values()] == [3] * 10


def test_a_bad_version_is_a_reject_though_a_newer_one_follows():
    [batch] = decoded([snapshot(1, -1), snapshot(1, 2)])
    assert [reject.reason for reject in batch.rejects] == ["Version: is negative"]


@pytest.mark.parametrize("stream", DIMENSIONS, ids=lambda stream: stream.name)
def test_only_id_and_version_can_reject_a_snapshot(stream):
    """So checking no more of a superseded one costs no dead letter."""
    junk = {field: [] for field in stream.contract.__annotations__}
    [batch] = decoded([junk | {"Id": guid(1), "Version": 1}], stream=stream)
    assert (len(batch.rows), batch.rejects) == (1, [])


@pytest.mark.parametrize("max_rows", [1, 1000])
def test_of_two_events_with_one_id_the_later_is_the_last_written(max_rows):
    made = decoded([price(1, Source="Crm"), price(1, Source="TalentSync")], max_rows, PRICES)
    assert [row[4] for batch in made for row in batch.rows.values()][-1] == 1


def test_resends_of_one_record_are_compared_once():
    [batch] = decoded([snapshot(1, Status="Sold")] + [snapshot(1)] * 500)
    assert len(batch.ties) == 2


@pytest.mark.parametrize(
    "record",
    [
        StoredRecord(0, 0, MEGABYTE),
        StoredRecord(0, 0, b"", key_bytes=MEGABYTE),
        StoredRecord(0, 0, b"", header_list=[("trace", MEGABYTE)]),
    ],
    ids=["value", "key", "header"],
)
def test_a_window_of_large_records_closes_by_size(record):
    first = next(window.windows(itertools.repeat(Fetch([record] * 4), 1000), linger=60))
    assert len(list(first.newest_first())) == window.MAX_BYTES // len(MEGABYTE)


def test_a_plain_first_record_does_not_hide_the_headers_of_the_rest():
    heavy = StoredRecord(0, 0, b"", header_list=[("trace", MEGABYTE)])
    fetch = Fetch([StoredRecord(0, 0, b""), *[heavy] * 999])
    first = next(window.windows(itertools.repeat(fetch, 10), linger=60))
    assert len(list(first.newest_first())) == len(fetch.records)


def test_a_live_consumer_stays_in_its_group_through_a_long_window_of_quick_batches(site, proxy):
    sent = site.publish([snapshot(n) for n in range(1, 25 * INSERTS_A_BATCH)], partition=0)
    for _ in sent:
        proxy.once(lambda forward: time.sleep(0.04) or forward())

    with site.consuming(kafka={"max.poll.interval.ms": 3000}, clickhouse=proxy.url, batch_size=1):
        site.wait_until_caught_up()
    # Put out of its group, it would have read the window again.
    assert sum(bool(re.search(ROW_INSERT, text)) for text in proxy.statements) == len(sent)


def test_nothing_of_a_window_is_committed_before_its_oldest_record_is_stored(site, proxy):
    site.publish([snapshot(n) for n in range(1, 4 * INSERTS_A_BATCH)], partition=0)
    seen, reports = [], []

    def look(forward):
        time.sleep(0.3)
        seen.append((len(site.rows()), site.offsets()[0]))
        return forward()

    proxy.once(look, on=rb'(?s)^INSERT INTO `\w+`\.dim_.*\["' + guid(1).encode())
    entry = site.backfill(clickhouse=proxy.url, batch_size=1, on_progress=reports.append)

    assert seen == [(entry.written - 1, 0)]
    assert [report.counts for report in reports if report.counts.read] == [Counts(63, 63)]


def test_a_stop_does_not_wait_for_the_rest_of_a_window(site, proxy):
    site.publish([snapshot(n) for n in range(1, 4 * INSERTS_A_BATCH)], partition=0)
    stop = threading.Event()
    proxy.once(lambda forward: stop.set() or forward())

    with pytest.raises(Stopped):
        site.backfill(clickhouse=proxy.url, batch_size=1, stop=stop)
    assert (len(site.rows()), site.offsets()[0]) == (INSERTS_A_BATCH, 0)

    site.backfill("committed")
    assert len(site.rows()) == 63
