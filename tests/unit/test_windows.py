"""A window is decoded newest first, and its size and a consumer's fetches are bounded."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devstats.contracts.offsets import Mark
from devstats.contracts.records import Fetch, StoredRecord
from devstats.decoding.decoder import POSITION, Decoder
from devstats.kafka.pace import FETCH_BYTES, Pace
from devstats.loader import window
from devstats.loader.batch import batches
from tests.support.decoding import OBJECTS, record
from tests.support.samples import guid, snapshot

MEGABYTE = b"x" * 2**20


def decoded(bodies, monkeypatch, chunk_records):
    monkeypatch.setattr(window, "CHUNK_RECORDS", chunk_records)
    records = [record(body, offset=offset) for offset, body in enumerate(bodies)]
    return list(batches([Fetch(records, {0: Mark.at(len(records))})], Decoder(OBJECTS), 2))


def written(made):
    """Each row's Id, Version and offset, in the order of writing."""
    return [
        (id_, version, chunk.records[position].offset())
        for batch in made
        for chunk in batch.chunks
        for position, id_, version in chunk.rows.select(POSITION, "Id", "SourceVersion").rows()
    ]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 5)), max_size=16), st.integers(2, 9))
def test_each_ids_last_record_of_its_highest_version_is_the_last_written(
    monkeypatch, changes, size
):
    *earlier, last = made = decoded([snapshot(*change) for change in changes], monkeypatch, size)

    ranked = sorted((version, offset, number) for offset, (number, version) in enumerate(changes))
    assert {id_: rest for id_, *rest in written(made)} == {guid(n): [v, at] for v, at, n in ranked}
    passed_over = sum(len(chunk.passed_over) for batch in made for chunk in batch.chunks)
    assert len(written(made)) + passed_over == len(changes)
    assert [batch.marks for batch in earlier] == [None] * len(earlier)
    assert last.marks == {0: Mark.at(len(changes))}


def test_versions_in_order_give_one_row_an_id_however_far_apart(monkeypatch):
    made = decoded(
        [snapshot(n, version) for version in (1, 2, 3) for n in range(1, 11)], monkeypatch, 4
    )
    assert [version for _, version, _ in written(made)] == [3] * 10


def test_a_bad_version_is_a_reject_though_a_newer_one_follows(monkeypatch):
    [batch] = decoded([snapshot(1, -1), snapshot(1, 2)], monkeypatch, 9)
    assert [reject.reason for reject in batch.chunks[0].rejects] == ["Version: is negative"]


def size_of_the_first_window(fetch):
    first = next(window.windows(itertools.repeat(fetch, 1000), linger=60))
    return sum(map(len, first.newest_first()))


@pytest.mark.parametrize(
    "heavy",
    [
        StoredRecord(0, 0, MEGABYTE),
        StoredRecord(0, 0, b"", key_bytes=MEGABYTE),
        StoredRecord(0, 0, b"", header_list=[("trace", MEGABYTE)]),
    ],
    ids=["value", "key", "header"],
)
def test_a_window_of_large_records_closes_by_size(heavy):
    records = size_of_the_first_window(Fetch([heavy] * 2))
    # A large record weighs four times its size.
    assert records * 4 * len(MEGABYTE) == pytest.approx(window.MAX_BYTES, rel=0.1)


def test_a_plain_first_record_does_not_hide_the_headers_of_the_rest():
    heavy = StoredRecord(0, 0, b"", header_list=[("trace", MEGABYTE)])
    assert size_of_the_first_window(Fetch([StoredRecord(0, 0, b""), *[heavy] * 999])) == 1000


def test_fetches_grow_while_they_are_light_and_shrink_at_once():
    pace = Pace()
    assert not any(pace.changes_after(1, 7 * 2**20) for _ in range(50))
    assert sum(pace.changes_after(100, 80_000) for _ in range(50)) == len(FETCH_BYTES) - 1
    assert pace.properties["fetch.max.bytes"] == FETCH_BYTES[-1]
    assert pace.changes_after(2000, 40 * 2**20)
    assert pace.properties == Pace().properties
