"""Asks the broker where a stream's live group stands, and how old its unread records are."""

import re
import time

from devstats.contracts import offsets
from devstats.contracts.mapping import Mapping
from devstats.contracts.offsets import Mark, Marks
from devstats.health.model import ConsumerState
from devstats.kafka.cluster import Topic
from devstats.kafka.peek import held_back, peek
from devstats.loader.binding import Binding
from devstats.loader.positions import check_owner, positions
from devstats.servers import Servers

# A running consumer passes a record within this long, whatever its timestamp says.
SECONDS_TO_PASS = 3
VERSIONED_TOPIC = re.compile(r"(.+)\.v(\d+)")


def read_consumer(binding: Binding) -> ConsumerState:
    is_running = binding.servers.kafka.has_members(binding.live_group)
    states = [_of_topic(binding, topic, is_running) for topic in binding.topics]
    oldest = max((s.late_seconds for s in states if s.late_seconds is not None), default=None)
    has_undated_record = any(state.has_undated_record for state in states)
    return ConsumerState(
        consumer=max((state.consumer for state in states), key=lambda consumer: consumer != "off"),
        lag=sum(state.lag or 0 for state in states),
        late_seconds=None if has_undated_record and not oldest else oldest,
        has_undated_record=has_undated_record,
        is_held_back=any(state.is_held_back for state in states),
        losses=[loss for state in states for loss in state.losses],
        has_lost_rows=any(state.has_lost_rows for state in states),
    )


def unmapped_topics(servers: Servers, mapping: Mapping) -> dict[str, str]:
    """Topics with records, such as `….v2`, whose version is above all that their stream reads."""
    highest: dict[str, tuple[int, str]] = {}
    for stream in mapping.streams:
        for found in filter(None, map(VERSIONED_TOPIC.fullmatch, servers.settings.topics(stream))):
            highest[found[1]] = max(highest.get(found[1], (0, "")), (int(found[2]), stream.name))
    kafka = servers.kafka
    return {
        found[0]: highest[found[1]][1]
        for found in filter(None, map(VERSIONED_TOPIC.fullmatch, kafka.topic_names()))
        if found[1] in highest and int(found[2]) > highest[found[1]][0]
        if any(bounds.end > bounds.start for bounds in kafka.bounds(kafka.topic(found[0])).values())
    }


def _of_topic(binding: Binding, topic: Topic, is_running: bool) -> ConsumerState:
    kafka, group = binding.servers.kafka, binding.live_group
    check_owner(binding, topic)
    found = positions(binding, topic)
    marks, log = found.live, found.log
    lag = offsets.lag(marks, offsets.ends(log))
    is_held_back = any(bounds.stable < bounds.end for bounds in log.values()) and _is_held_back(
        binding, topic
    )
    if not is_running and not kafka.committed(group, topic):
        return ConsumerState(
            consumer="off", lag=lag, is_held_back=is_held_back, has_lost_rows=found.has_lost_rows
        )

    overtaken = {
        p: Mark.at(log[p].start) for p, mark in marks.items() if mark.offset < log[p].start
    }
    # A log that was cut back may have grown to the very offset again, so a stopped group is asked
    # too.
    unread = {
        p: m
        for p, m in (marks | overtaken).items()
        if m.offset < log[p].stable or (m.last and not is_running)
    }
    ahead = peek(kafka, group, topic, unread)
    undated = {p: unread[p] for p, age in ahead.ages.items() if age is None}
    return ConsumerState(
        consumer="running" if is_running else "stopped",
        lag=lag,
        late_seconds=round(max((age or 0 for age in ahead.ages.values()), default=0), 1),
        has_undated_record=bool(undated) and not (is_running and _passes(binding, topic, undated)),
        is_held_back=is_held_back,
        losses=[
            *(
                "Retention has removed unread records: "
                f"{offsets.describe(p, marks[p].offset, log[p].start)}."
                for p in overtaken
            ),
            *(
                f"Partition {p} of {topic.name} lost its end."
                for p in sorted(
                    ahead.out_of_range | found.own.keys() - offsets.within(found.own, log).keys()
                )
            ),
        ],
        has_lost_rows=found.has_lost_rows,
    )


def _is_held_back(binding: Binding, topic: Topic) -> bool:
    kafka, limit = binding.servers.kafka, binding.servers.settings.late_seconds(binding.stream)
    ages = held_back(kafka, binding.live_group, topic)
    if any(age is not None and age > limit for age in ages.values()):
        return True
    # With no age to go by, a transaction that outlasts a short wait counts as too long.
    if None not in ages.values():
        return False
    before = kafka.bounds(topic)
    binding.servers.budget.sleep(SECONDS_TO_PASS)
    after = kafka.bounds(topic)
    return any(
        before[p].stable == after[p].stable < after[p].end for p, age in ages.items() if age is None
    )


def _passes(binding: Binding, topic: Topic, waiting: Marks) -> bool:
    deadline = time.monotonic() + SECONDS_TO_PASS
    while time.monotonic() < deadline:
        marks = binding.marks(binding.live_group, topic)
        if all(marks.get(p, mark).offset > mark.offset for p, mark in waiting.items()):
            return True
        binding.servers.budget.sleep(0.1)
    return False
