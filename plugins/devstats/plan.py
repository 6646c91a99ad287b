"""What one replay has to read, frozen when its offsets are reset."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial

from pydantic import BaseModel

from devstats.clickhouse.dead_letters import Source
from devstats.contracts import offsets
from devstats.contracts.offsets import Bounds, Mark, Marks, Origin
from devstats.contracts.start import Start, explicit_offsets
from devstats.contracts.streams import PRICES, Stream, named
from devstats.errors import Missing
from devstats.kafka.cluster import Topic
from devstats.servers import Servers


class Plan(BaseModel, frozen=True):
    dimension: str
    topic: Topic
    origin: Origin
    reset_id: str
    starts: Marks
    log: dict[int, Bounds]

    @property
    def stream(self) -> Stream:
        return named(self.dimension)

    @property
    def source(self) -> Source:
        return Source(self.dimension, self.topic.name, self.topic.id)

    @property
    def start_offsets(self) -> dict[int, int]:
        return {partition: mark.offset for partition, mark in self.starts.items()}

    @property
    def checkpoint(self) -> dict[int, int]:
        return {partition: bounds.end for partition, bounds in self.log.items()}

    @property
    def from_log_start(self) -> bool:
        return all(self.starts[p].since <= bounds.start for p, bounds in self.log.items())

    @property
    def warnings(self) -> list[str]:
        cut = [p for p, bounds in self.log.items() if bounds.start > 0 and self.from_log_start]
        if lost := [
            offsets.describe(p, 0, self.starts[p].since) for p in cut if self.starts[p].since
        ]:
            return [f"retention had cut the log before the run ({'; '.join(lost)})"]
        if not any(self.checkpoint.values()):
            return ["the log was empty"]
        return []

    def trusted(self, marks: Marks) -> Marks:
        """The marks whose unbroken range includes this plan's start."""
        return {p: m for p, m in marks.items() if p in self.starts and m.includes(self.starts[p])}


def make_plan(servers: Servers, stream: Stream, start: Start = "earliest") -> Plan:
    """Reads only: nothing is reset yet."""
    topic, origin = servers.locate(stream)
    log = servers.kafka.bounds(topic)
    starts = {partition: Mark.at(bounds.start) for partition, bounds in log.items()}
    if start == "committed":
        starts |= _resumed(servers, stream, topic, origin, log)
    elif isinstance(start, datetime):
        found = servers.kafka.offsets_at(topic, start)
        starts = {p: Mark.at(min(found.get(p, b.end), b.end)) for p, b in log.items()}
    elif start != "earliest":
        starts |= {p: Mark.at(offset) for p, offset in explicit_offsets(start, log).items()}
    return Plan(
        dimension=stream.name,
        topic=topic,
        origin=origin,
        reset_id=uuid.uuid4().hex[:12],
        starts=starts,
        log=log,
    )


def check_starts(servers: Servers, starts: Mapping[Stream, Start]) -> None:
    """Refuses an offset that cannot be meant, before any group is moved."""
    for stream, start in starts.items():
        if isinstance(start, int | dict):
            with suppress(Missing):
                topic = servers.kafka.topic(servers.settings.topic(stream))
                explicit_offsets(start, servers.kafka.bounds(topic))


def group_marks(
    servers: Servers, group: str, topic: Topic, origin: Origin, reset_id: str | None = None
) -> Marks:
    return offsets.to_marks(servers.kafka.committed(group, topic), origin, reset_id)


def live_position(
    servers: Servers, stream: Stream, topic: Topic, origin: Origin
) -> tuple[Marks, dict[int, Bounds]]:
    """Where the stream's live group stands, or would start, and the log around it."""
    own = group_marks(servers, servers.settings.live_group(stream), topic, origin)
    replayed = group_marks(servers, servers.settings.replay_group(stream), topic, origin)
    # After the commits: a busy group's commit would lie beyond bounds that were read before it.
    log = servers.kafka.bounds(topic)
    return offsets.live_starts(own, replayed, log), log


def _resumed(
    servers: Servers, stream: Stream, topic: Topic, origin: Origin, log: dict[int, Bounds]
) -> Marks:
    marks_of = partial(group_marks, servers, topic=topic, origin=origin)
    marks = offsets.within(marks_of(servers.settings.replay_group(stream)), log)
    if stream is PRICES:
        # Between two runs, retention removes what the live consumer has long stored: no loss.
        live = marks_of(servers.settings.live_group(stream))
        for partition, mark in marks.items():
            removed = Mark(mark.offset, log[partition].start)
            if mark.offset < removed.offset and live.get(partition, mark).includes(removed):
                marks[partition] = mark.advanced(removed.offset, 0)
    return marks
