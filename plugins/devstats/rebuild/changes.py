"""Compares the incoming table with the one in use, and decides what becomes of each row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from devstats.clickhouse import dead_letters, key_ranges
from devstats.clickhouse.catalog import Table
from devstats.contracts.declaration import ARRIVAL_COLUMNS, REMOVED_COLUMN, Stream
from devstats.loader import pairing
from devstats.loader.binding import Binding
from devstats.loader.pairing import COLUMNS, KIND, LOGGED, STORED
from devstats.rebuild.carry import carry_over
from devstats.rebuild.job import Job
from devstats.runs.compare import is_whole
from devstats.runs.plan import freeze

FATES = ("unchanged", "added", "changed", "lowered", "carried", "dropped")
FATE = "#fate"
MAX_EXAMPLES = 5


@dataclass(frozen=True)
class Changes:
    stream: str
    outcome: Literal["compared", "swapped", "undone"]
    counts: dict[str, int] = field(default_factory=dict)
    """Rows by their fate. Empty where nothing was compared."""
    changed_columns: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[str]] = field(default_factory=dict)
    materialized_views: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def compare(job: Job, binding: Binding, *, drop_unlogged: bool, carry: bool) -> Changes:
    """With `carry`, also copies the rows that the log cannot give into the incoming table."""
    stream, in_use = binding.stream, job.in_use()
    counts, columns = Counter[str](), Counter[str]()
    examples: defaultdict[str, list[str]] = defaultdict(list)
    fate = _fate(job, binding, drop_unlogged)
    for pairs in _pairs(job, binding, in_use, lambda: job.catch_up(binding)):
        pairs = pairs.with_columns(fate.alias(FATE))
        counts.update(dict(pairs[FATE].value_counts().rows()))
        for (name,), rows in (
            pairs.filter(pl.col(FATE) != "unchanged").partition_by(FATE, as_dict=True).items()
        ):
            examples[name].extend(
                rows[stream.id_column.name].head(MAX_EXAMPLES - len(examples[name]))
            )
        changed = pairs.filter(pl.col(FATE) == "changed")
        columns.update(dict(changed[COLUMNS].explode().drop_nulls().value_counts().rows()))
        if carry:
            is_kept = (pl.col(FATE) == "carried") | (
                _arrived_earlier(stream) & (pl.col(FATE) == "unchanged")
            )
            carry_over(binding, in_use, pairs.filter(is_kept).select(stream.kind.key))
    return Changes(
        job.name,
        "compared",
        {name: counts[name] for name in FATES},
        dict(columns.most_common()),
        dict(examples),
        in_use.materialized_views,
    )


def carry_newer(job: Job, binding: Binding) -> None:
    """For an undo after retention: the table in use stands in for the records that are gone."""
    in_use = job.in_use()
    for pairs in _pairs(job, binding, in_use, lambda: None):
        newer = pairs.filter(pl.col(KIND).is_in(["ahead", "unlogged"]))
        carry_over(binding, in_use, newer.select(binding.stream.kind.key))


def _pairs(
    job: Job, binding: Binding, in_use: Table, catch_up: Callable[[], object]
) -> Iterator[pl.DataFrame]:
    database, stream = job.database, binding.stream
    ranges = key_ranges.split(
        key_ranges.sample_ids(database, stream, t) for t in (in_use, binding.table)
    )
    for key_range, stored in zip(
        ranges, key_ranges.read_ahead(database, stream, in_use, ranges), strict=True
    ):
        # Any row that a live consumer gave the table in use is then in the incoming one too.
        catch_up()
        logged = key_ranges.read(database, stream, binding.table, key_range.sql(stream.kind.key[0]))
        yield pairing.pair(
            stream, logged, stored if in_use.is_ours else key_ranges.newest(stream, stored)
        )


def _fate(job: Job, binding: Binding, drop_unlogged: bool) -> pl.Expr:
    stream, kind = binding.stream, pl.col(KIND)
    is_log_whole = is_whole(binding, freeze(binding), job.state.read)
    has_a_letter = _is_among(job, stream, dead_letters.ids_named(stream.name))
    is_spared = has_a_letter | _is_removed(job, stream)
    unlogged = (
        pl.when(pl.lit(drop_unlogged) & ~is_spared)
        .then(pl.lit("dropped"))
        .otherwise(pl.lit("carried"))
    )
    if stream.kind.is_history:
        # A fact from an earlier record stays. Facts stored by 0.1.0 have no offset to tell that by,
        # so they are replaced only if the log is whole.
        is_of_unknown_record = pl.col("KafkaOffset#stored") < 0
        stands = _arrived_earlier(stream) & ~(is_of_unknown_record & is_log_whole)
        special = pl.when((kind == "damaged") & stands).then(unlogged)
    else:
        is_false = pairing.is_invented(stream, is_log_whole) & ~has_a_letter
        is_given_up = (kind == "ahead") & drop_unlogged & ~is_spared
        special = pl.when(is_false | is_given_up).then(pl.lit("lowered"))
    return (
        special.when(kind == "equal").then(pl.lit("unchanged"))
        .when(pl.col(STORED).is_null()).then(pl.lit("added"))
        .when(pl.col(LOGGED) >= pl.col(STORED)).then(pl.lit("changed"))
        .otherwise(unlogged)
    )  # fmt: skip


def _arrived_earlier(stream: Stream) -> pl.Expr:
    """Whether a stored fact came from an earlier record than the one that the log has for it."""
    if not stream.kind.is_history:
        return pl.lit(False)
    time, offset = (pl.col(name) for name in ARRIVAL_COLUMNS)
    stored_time, stored_offset = (pl.col(f"{name}#stored") for name in ARRIVAL_COLUMNS)
    return (stored_time < time) | ((stored_time == time) & (stored_offset < offset))


def _is_removed(job: Job, stream: Stream) -> pl.Expr:
    has_a_tombstone = _is_among(
        job, stream, f"SELECT Id FROM $db.removals WHERE Stream = '{stream.name}'"
    )
    if REMOVED_COLUMN in stream.columns:
        return has_a_tombstone | pl.col(f"{REMOVED_COLUMN}#stored").fill_null(False)
    return has_a_tombstone


def _is_among(job: Job, stream: Stream, query: str) -> pl.Expr:
    ids = job.database.frame(f"SELECT DISTINCT toString(Id) FROM ({query})").to_series()
    return pl.col(stream.id_column.name).is_in(ids.cast(pl.String).implode())
