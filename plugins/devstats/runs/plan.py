"""What one stream's replay has to read, frozen when its offsets are reset."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import msgspec

from devstats.contracts import offsets
from devstats.contracts.declaration import Stream
from devstats.contracts.offsets import Bounds, Mark, Marks
from devstats.contracts.start import Start, explicit_offsets
from devstats.errors import Missing
from devstats.kafka.cluster import Topic
from devstats.kafka.peek import peek
from devstats.loader.binding import Binding
from devstats.loader.positions import positions
from devstats.servers import Servers


@dataclass(frozen=True)
class Range:
    """The part of one topic that is to be read: from `starts` to the *checkpoint*."""

    topic: Topic
    starts: Marks
    log: dict[int, Bounds]
    notes: list[str] = field(default_factory=list)

    @property
    def start_offsets(self) -> dict[int, int]:
        return {partition: mark.offset for partition, mark in self.starts.items()}

    @property
    def checkpoint(self) -> dict[int, int]:
        return offsets.ends(self.log)

    @property
    def from_log_start(self) -> bool:
        return all(self.starts[p].since <= bounds.start for p, bounds in self.log.items())

    @property
    def is_cut(self) -> bool:
        return any(bounds.start for bounds in self.log.values())

    @property
    def warnings(self) -> list[str]:
        cut = {
            p: mark.since for p, mark in self.starts.items() if mark.since and self.from_log_start
        }
        lost = "; ".join(offsets.describe(partition, 0, since) for partition, since in cut.items())
        return self.notes + ([f"retention had cut the log before the run ({lost})"] if lost else [])

    def trusted(self, marks: Marks) -> Marks:
        """The marks whose unbroken reading includes this range's start."""
        return {p: m for p, m in marks.items() if p in self.starts and m.includes(self.starts[p])}


@dataclass(frozen=True)
class Plan:
    """It travels between Airflow's tasks, so it names what it was made for."""

    dimension: str
    mapping_text: str
    table_id: str
    reset_id: str
    ranges: list[Range]

    @property
    def warnings(self) -> list[str]:
        if not any(end for part in self.ranges for end in part.checkpoint.values()):
            return ["the log was empty"]
        return [warning for part in self.ranges for warning in part.warnings]

    def to_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.to_builtins(self, str_keys=True)
        return plain

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        return msgspec.convert(plain, cls, str_keys=True)


def make_plan(binding: Binding, mapping_text: str, start: Start) -> Plan:
    """Reads only: nothing is reset yet."""
    ranges = freeze(binding, start)
    return Plan(
        binding.stream.name, mapping_text, binding.table.uuid, uuid.uuid4().hex[:12], ranges
    )


def freeze(binding: Binding, start: Start = "earliest") -> list[Range]:
    return [_range(binding, topic, start) for topic in binding.topics]


def check_starts(servers: Servers, starts: Mapping[Stream, Start]) -> None:
    """Refuses an offset that cannot be meant, before any group is moved."""
    for stream, start in starts.items():
        if isinstance(start, int | dict):
            with suppress(Missing):
                topic = servers.kafka.topic(servers.settings.topics(stream)[0])
                explicit_offsets(start, servers.kafka.bounds(topic))


def _range(binding: Binding, topic: Topic, start: Start) -> Range:
    if start == "committed":
        return _resumed(binding, topic)
    log = binding.servers.kafka.bounds(topic)
    starts = offsets.at_start(log)
    if isinstance(start, datetime):
        found = binding.servers.kafka.offsets_at(topic, start)
        starts = {p: Mark.at(min(found.get(p, b.end), b.end)) for p, b in log.items()}
    elif start != "earliest":
        starts |= {p: Mark.at(offset) for p, offset in explicit_offsets(start, log).items()}
    return Range(topic, starts, log)


def _resumed(binding: Binding, topic: Topic) -> Range:
    found = positions(binding, topic)
    marks = offsets.within(found.replayed, found.log)
    for partition, mark in marks.items():
        # Between two runs, retention removes what the live consumer has long stored: no loss.
        removed = Mark(mark.offset, found.log[partition].start)
        if mark.offset < removed.offset and found.own.get(partition, mark).includes(removed):
            marks[partition] = Mark(mark.since, removed.offset, mark.records, witness=mark.witness)

    kept = {p: m for p, m in marks.items() if m.last and m.offset >= found.log[p].start}
    cut_back = peek(binding.servers.kafka, binding.replay_group, topic, kept).out_of_range
    cut_back |= found.replayed.keys() - marks.keys()
    notes = [
        f"partition {p} had lost its end, so it was read from its start" for p in sorted(cut_back)
    ]
    if found.has_lost_rows and not found.replayed:
        notes.append("the table had lost rows, so the log was read from its start")
    resumed = {partition: mark for partition, mark in marks.items() if partition not in cut_back}
    return Range(topic, offsets.at_start(found.log) | resumed, found.log, notes)
