import itertools
import json
import uuid
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from devstats.clickhouse.dead_letters import Source
from devstats.contracts import message_ids, offsets
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Bounds, Commit, Mark, Origin
from devstats.contracts.records import Fetch, StoredRecord, Unreadable
from devstats.contracts.streams import PRICES, STREAMS, named
from devstats.loader import spill
from devstats.loader.batch import batches
from devstats.loader.writer import Writer
from tests.support.samples import encode, guid, price, snapshot

OBJECTS = named("PropertyObject")
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
zones = st.integers(-14 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))
times = st.datetimes(datetime(1900, 1, 2), datetime(2299, 12, 30), timezones=zones)  # noqa: DTZ001
numbers = itertools.count(1)


def batch_of(stream, values):
    records = [StoredRecord(0, offset, value) for offset, value in enumerate(values)]
    [batch] = batches([Fetch(records, closes_window=True)], Decoder(stream), 1000)
    return batch


def store(site, stream, records):
    batch = batch_of(stream, map(encode, records))
    with Writer(site.servers, Source(stream.name, "t", "t"), lambda _: []) as writer:
        writer.store(batch)
    assert batch.rejects == []


@given(st.sampled_from(STREAMS), st.binary() | anything.map(encode))
def test_any_bytes_give_a_row_or_a_reject(stream, value):
    batch = batch_of(stream, [value])
    assert len(batch.rows) + len(batch.rejects) == 1


@settings(max_examples=400)
@given(st.sampled_from([*snapshot(1)][2:]), anything)
def test_no_optional_value_costs_a_snapshot(name, value):
    assert len(batch_of(OBJECTS, [encode(snapshot(1, **{name: value}))]).rows) == 1


@settings(max_examples=400)
@given(st.sampled_from([*price(1)]), anything)
def test_a_bad_price_field_is_named(name, value):
    batch = batch_of(PRICES, [encode(price(1, **{name: value}))])
    assert len(batch.rows) + len(batch.rejects) == 1
    assert all(reject.reason.startswith(name) for reject in batch.rejects)


@settings(max_examples=500)
@given(st.decimals(allow_nan=False, allow_infinity=False) | st.decimals(-1, 10**13, places=2))
def test_money_is_exact_or_refused(amount):
    value = encode(price(1, NewPrice=amount))
    _, digits, exponent = amount.as_tuple()
    fits = 0 <= amount < 10**12 and not any(digits[max(0, len(digits) + exponent + 2) :])
    if fits:
        line = Decoder(PRICES).decode(StoredRecord(0, 0, value), value)[2]
        assert Decimal(json.loads(line)[4]) == amount
    else:
        with pytest.raises(Unreadable, match="NewPrice"):
            Decoder(PRICES).decode(StoredRecord(0, 0, value), value)


@settings(max_examples=150)
@given(st.decimals(0, Decimal("999999999999.99"), places=2), times, st.text(), anything)
@example(Decimal("999999999999.99"), datetime(1969, 12, 31, 23, 59, 59, 500000, UTC), '\\"}', "\\")
@example(Decimal("-0.00"), datetime(1900, 1, 1, tzinfo=UTC), "\0", {"}": "\\\\"})
def test_the_server_stores_what_was_sent(site, amount, time, text, extra):
    number = next(numbers)
    sent = snapshot(number, Price=amount, UpsertedAt=time.isoformat(), Status=text, Extra=extra)
    store(site, OBJECTS, [sent])

    [row] = site.select(f"SELECT * FROM $db.dim_property_object WHERE Id = '{guid(number)}'")
    assert Decimal(row["Price"]) == amount
    assert datetime.fromisoformat(row["UpsertedAt"]) == time
    assert (row["Status"], row["Payload"]) == (text, encode(sent).decode())


@settings(max_examples=25)
@given(st.lists(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), max_size=8), max_size=4))
def test_any_order_and_batching_ends_at_the_highest_version(site, loads):
    site.sql("TRUNCATE TABLE $db.dim_property_object")
    for changes in loads:
        store(site, OBJECTS, [snapshot(*change) for change in changes])
    assert site.versions() == dict(sorted(itertools.chain(*loads)))


@given(st.text())
def test_a_name_based_id_is_uuid5(text):
    assert message_ids.name_based(text) == str(
        uuid.uuid5(uuid.UUID(bytes=message_ids.NAMESPACE), text)
    )


@given(st.integers(0, 2**62), st.integers(0, 2**62), st.text())
def test_a_commit_counts_only_for_its_own_topic_table_and_reset(since, offset, foreign):
    marks, origin = {0: Mark(since, offset, 5)}, Origin("topic", "table")
    commits = offsets.to_commits(marks, origin, "reset")

    assert offsets.to_marks(commits, origin) == offsets.to_marks(commits, origin, "reset") == marks
    assert offsets.to_marks(commits, origin, "another") == {}
    assert offsets.to_marks(commits, Origin("recreated", "table")) == {}
    assert offsets.to_marks(commits, Origin("topic", "recreated")) == {}
    assert offsets.to_marks({0: Commit(offset, foreign)}, origin) == {}


@pytest.mark.parametrize(
    ("own", "replayed", "start"),
    [
        (Mark(10, 30), Mark(10, 50), 30),
        (None, Mark(0, 50), 50),
        (None, Mark(20, 50), 10),
        (Mark(10, 101), None, 10),
    ],
)
def test_where_a_live_group_starts(own, replayed, start):
    marks = ({0: mark} if mark else {} for mark in (own, replayed))
    assert offsets.live_starts(*marks, {0: Bounds(10, 100, 100)})[0].offset == start


@given(st.lists(st.lists(st.integers().map(lambda number: b"%d\n" % number))))
def test_the_spill_sorts_however_many_runs(monkeypatch, runs):
    monkeypatch.setattr(spill, "MAX_OPEN_RUNS", 2)
    spilled = spill.Spill()
    for run in runs:
        spilled.add(run)
    assert list(spilled.sorted()) == sorted(itertools.chain(*runs))
    spilled.close()
