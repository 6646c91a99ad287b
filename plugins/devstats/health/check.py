"""Asks the servers. What cannot be asked stays unknown and becomes a finding."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from devstats.clickhouse import census, dead_letters, lease, ledger, troubles
from devstats.contracts import offsets
from devstats.contracts.streams import STREAMS, Stream
from devstats.errors import DevstatsError, Stopped
from devstats.health import rules
from devstats.health.model import Finding, Health, StreamHealth
from devstats.kafka.oldest_unread import oldest_unread
from devstats.logs import correlated_threads
from devstats.plan import live_position
from devstats.servers import Servers

THREADS = 4


def check(servers: Servers, retry_seconds: float = 2) -> Health:
    servers = servers.retrying_for(retry_seconds)
    health = Health(datetime.now(UTC), [StreamHealth(stream.name) for stream in STREAMS])
    kafka_down, clickhouse_down = _attempt([servers.kafka.reach, servers.clickhouse.reach])
    questions: list[Callable[[], None]] = []
    if not clickhouse_down:
        questions += [partial(_read_gaps, servers, health), partial(_read_records, servers, health)]
        for stream, state in zip(STREAMS, health.streams, strict=True):
            questions.append(partial(_read_size, servers, stream, state))
            if not kafka_down:
                questions.append(partial(read_consumer, servers, stream, state))
    blind_spots = {
        "kafka-down": kafka_down,
        "clickhouse-down": clickhouse_down,
        "check-failed": next(filter(None, reversed(_attempt(questions))), None),
    }
    health.findings = [
        Finding(kind, cause, "Until then, the rest is unknown. Nothing that was read is lost.")
        for kind, cause in blind_spots.items()
        if cause
    ]
    health.is_complete = not health.findings
    health.findings += rules.findings(health, servers.settings)
    return health


def read_consumer(servers: Servers, stream: Stream, state: StreamHealth) -> None:
    kafka, group = servers.kafka, servers.settings.live_group(stream)
    topic, origin = servers.locate(stream)
    marks, log = live_position(servers, stream, topic, origin)
    state.lag = offsets.lag(marks, {partition: bounds.end for partition, bounds in log.items()})
    idle: Literal["stopped", "off"] = "stopped" if kafka.committed(group, topic) else "off"
    state.consumer = "running" if kafka.has_members(group) else idle
    if state.consumer != "off":
        starts = {p: max(mark.offset, log[p].start) for p, mark in marks.items()}
        state.overtaken_by = offsets.lag(marks, starts)
        unread = {p: offset for p, offset in starts.items() if offset < log[p].stable}
        oldest = oldest_unread(kafka, group, topic, unread)
        state.late_seconds = round(max(0, time.time() - oldest.timestamp()), 1) if oldest else 0


def _read_size(servers: Servers, stream: Stream, state: StreamHealth) -> None:
    size = census.size(servers.clickhouse, stream)
    state.rows, state.newest = size.rows, size.newest


def _read_gaps(servers: Servers, health: Health) -> None:
    health.gaps = census.gaps(servers.clickhouse, servers.settings.gap_seconds)


def _read_records(servers: Servers, health: Health) -> None:
    database = servers.clickhouse
    health.lease = next((c for c in lease.live_claims(database) if c.state == "holding"), None)
    health.runs = ledger.recent(database)
    health.dead_letters = dead_letters.by_reason(database, dead_letters.Filter())
    health.dead_letters_ever = dead_letters.ever(database)
    health.troubles = troubles.recent(database)
    health.gate = ledger.gate(database)


def _attempt(questions: Iterable[Callable[[], None]]) -> list[str | None]:
    """Why each question failed, or None."""

    def ask(question: Callable[[], None]) -> str | None:
        try:
            question()
        except Stopped:
            raise
        except DevstatsError as error:
            return " ".join(str(error).splitlines())
        return None

    with correlated_threads(THREADS) as threads:
        return list(threads.map(ask, questions))
