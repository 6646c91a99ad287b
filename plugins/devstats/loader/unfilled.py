"""Finds columns that are NULL in every row, as when the mapping looks in the wrong place."""

from collections.abc import Sequence
from dataclasses import dataclass

from devstats.clickhouse import table_stats
from devstats.contracts.declaration import Column, Stream
from devstats.contracts.fields import GUID
from devstats.contracts.records import Record
from devstats.decoding.decoder import Decoder
from devstats.decoding.survey import survey
from devstats.kafka.range_reader import sample
from devstats.loader.binding import Binding

SAMPLE_RECORDS = 200


@dataclass(frozen=True)
class Unfilled:
    stream: str
    column: str
    needs_attention: bool
    breaks_hierarchy: bool
    """It is a parent's id, and the records hold a Guid that nothing reads."""
    awaits_backfill: bool
    """The mapping finds it now, but the rows were loaded before it did."""

    @property
    def advice(self) -> str:
        if self.awaits_backfill:
            return f"Run `devstats rebuild {self.stream}`, or backfill the dimension"
        return f"Run `devstats inspect {self.stream} --suggest`, then map it or set it to false"


def watched(stream: Stream) -> list[Column]:
    return [c for c in stream.fields if stream.is_nullable(c) and c.if_unfilled != "ignore"]


def fill_rates(binding: Binding) -> dict[str, float]:
    """The share of rows that have a value, by watched column. Empty if the table is."""
    if not (names := [column.name for column in watched(binding.stream)]):
        return {}
    rows, filled = table_stats.fill_counts(binding.servers.clickhouse, binding.table.name, names)
    return {name: count / rows for name, count in filled.items()} if rows else {}


def among(binding: Binding, rates: dict[str, float]) -> list[Unfilled]:
    empty = [binding.stream.columns[name] for name, rate in rates.items() if not rate]
    return judge(binding.decoder(), empty, _sample(binding)) if empty else []


def judge(decoder: Decoder, empty: Sequence[Column], records: Sequence[Record]) -> list[Unfilled]:
    """An empty column is *unfilled* if the records hold fields that nothing reads."""
    if not records or not empty:
        return []
    found = survey(decoder, records)
    readable = {feed.column for feed in found.feeds if feed.filled}
    has_unread_guid = any(field.type == GUID.name for field in found.unread)
    return [
        Unfilled(
            decoder.stream.name,
            column.name,
            needs_attention=column.if_unfilled == "attention",
            breaks_hierarchy=bool(column.refers)
            and has_unread_guid
            and column.name not in readable,
            awaits_backfill=column.name in readable,
        )
        for column in empty
        if found.unread or column.name in readable
    ]


def describe(unfilled: Sequence[Unfilled]) -> list[str]:
    """One sentence, without its full stop, for each kind of advice."""
    by_advice: dict[str, list[str]] = {}
    for one in unfilled:
        by_advice.setdefault(one.advice, []).append(one.column)
    return [
        f"no row has a value in {', '.join(names)}. {advice}" for advice, names in by_advice.items()
    ]


def _sample(binding: Binding) -> Sequence[Record]:
    if "Payload" in binding.stream.columns:
        return table_stats.sample_payloads(binding.servers.clickhouse, binding.table.name)
    kafka, group = binding.servers.kafka, binding.replay_group
    return [record for t in binding.topics for record in sample(kafka, group, t, SAMPLE_RECORDS)]
