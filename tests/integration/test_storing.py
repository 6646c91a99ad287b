"""What was sent is what the server holds."""

import itertools
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

from hypothesis import example, given, settings
from hypothesis import strategies as st

from devstats.contracts.records import Fetch
from devstats.loader.binding import bind
from devstats.loader.load import load
from tests.support.decoding import OBJECTS, record
from tests.support.samples import encode, guid, snapshot
from tests.unit.test_decoding import anything

zones = st.integers(-14 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))
times = st.datetimes(datetime(1900, 1, 2), datetime(2299, 12, 30), timezones=zones)  # noqa: DTZ001
numbers = itertools.count(1)


def store(site, bodies):
    binding = bind(site.servers, OBJECTS)
    load(binding, binding.topics[0], [Fetch(list(map(record, bodies)))], lambda *_: None)


@settings(max_examples=60)
@given(st.decimals(0, Decimal("999999999999.99"), places=2), times, st.text(), anything)
@example(Decimal("999999999999.99"), datetime(1969, 12, 31, 23, 59, 59, 500000, UTC), '\\"}', "\\")
@example(Decimal("-0.00"), datetime(1900, 1, 1, tzinfo=UTC), "\0", {"}": "\\\\"})
def test_the_server_stores_what_was_sent(site, amount, time, text, extra):
    number = next(numbers)
    sent = snapshot(number, Price=amount, UpsertedAt=time.isoformat(), Status=text, Extra=extra)
    store(site, [sent])

    [row] = site.select(f"SELECT * FROM $db.dim_property_object WHERE Id = '{guid(number)}'")
    assert Decimal(row["Price"]) == amount
    assert datetime.fromisoformat(row["UpsertedAt"]) == time
    assert (row["Status"], row["Payload"]) == (text, encode(sent).decode())


@settings(max_examples=20)
@given(st.lists(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), max_size=8), max_size=4))
def test_any_order_and_batching_ends_at_the_highest_version(site, loads):
    site.sql("TRUNCATE TABLE $db.dim_property_object")
    for changes in loads:
        store(site, [snapshot(*change) for change in changes])
    assert site.versions() == dict(sorted(itertools.chain(*loads)))
