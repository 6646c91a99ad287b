from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devstats.contracts import offsets
from devstats.contracts.offsets import Bounds, Commit, LastRecord, Mark, Origin, Owner, Witness

ORIGIN = Origin("topic", "table", Owner("schema", "server/db"))


@given(st.integers(0, 2**62), st.integers(0, 2**62), st.text())
def test_a_commit_counts_only_for_its_own_topic_table_and_reset(since, offset, foreign):
    marks = {0: Mark(since, offset, 5, LastRecord(offset, 2), Witness("id", 7))}
    commits = offsets.to_commits(marks, ORIGIN, "reset")

    assert offsets.to_marks(commits, ORIGIN) == offsets.to_marks(commits, ORIGIN, "reset") == marks
    assert offsets.to_marks(commits, ORIGIN, "another") == {}
    assert offsets.to_marks(commits, replace(ORIGIN, topic_id="recreated")) == {}
    assert offsets.to_marks(commits, replace(ORIGIN, table_id="recreated")) == {}
    assert (
        offsets.to_marks(commits, replace(ORIGIN, table_id="new", former_table_id="table")) == marks
    )
    assert offsets.to_marks({0: Commit(offset, foreign)}, ORIGIN) == {}


def test_a_commit_of_the_first_release_counts_while_the_table_has_any_row():
    commit = Commit(9, '{"topic":"topic","table":"table","since":2,"records":7,"reset":""}')
    assert offsets.to_marks({0: commit}, ORIGIN) == {0: Mark(2, 9, 7, witness=Witness(None))}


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
