"""Findings about records that are not being loaded."""

from collections.abc import Iterator

from devstats.contracts.mapping import Mapping
from devstats.health.model import Finding, Health, StreamHealth
from devstats.settings import Settings


def closed_gate(health: Health, mapping: Mapping) -> Iterator[Finding]:
    prices = health.stream(mapping.prices.name)
    # A consumer that is running has been told to ignore the gate.
    if health.gate and not health.gate.is_open and prices.lag and prices.consumer != "running":
        names = health.gate.unconfirmed
        yield Finding(
            "gate-closed",
            f"{prices.lag} price records are waiting. {health.gate}",
            f"Run `devstats backfill {' '.join(names)}`, or wait for the backfill that is running.",
            dag="dimension_backfill",
            conf={"dimensions": names, "prices": True},
        )


def lateness(health: Health, mapping: Mapping, settings: Settings) -> Iterator[Finding]:
    for what in dict.fromkeys(stream.kind.consumer for stream in mapping.streams):
        streams = [stream for stream in mapping.streams if stream.kind.consumer == what]
        limit, states = settings.late_seconds(streams[0]), [health.stream(s.name) for s in streams]
        overdue = [state for state in states if (state.late_seconds or 0) > limit]
        if late := [state for state in states if state in overdue or state.has_undated_record]:
            yield Finding(
                f"{what}-late",
                f"Records are unread for over {limit} s, or for an unknown time: "
                f"{'; '.join(map(_backlog, late))}.",
                f"Start the consumer: unpause live_ingest, or run `devstats consume {what}`."
                if any(state.consumer == "stopped" for state in late)
                else "If the lag is not falling, read the consumer's log, or start another copy.",
                grace_seconds=0 if overdue else limit,
            )


def open_transactions(health: Health) -> Iterator[Finding]:
    for state in (state for state in health.streams if state.is_held_back):
        yield Finding(
            "transaction-open",
            f"{state.name}: an open transaction holds records back, "
            "and no consumer can read past it.",
            "Have its producer commit or abort it. Loading then goes on by itself.",
            subject=state.name,
        )


def insert_errors(health: Health) -> Iterator[Finding]:
    if errors := [error for error in health.troubles if error.kind == "insert-errors"]:
        yield Finding(
            "insert-errors",
            f"Inserts failed for {', '.join(e.stream for e in errors)}, "
            f"last at {max(e.last_at for e in errors):%H:%M:%S} UTC: {errors[0].last_error}",
            "Remove the cause in ClickHouse. Consumers retry by themselves; nothing is lost.",
        )


def losses(health: Health) -> Iterator[Finding]:
    recorded = {error.stream: error for error in health.troubles if error.kind == "records-lost"}
    republish = "Ask chessboard to publish those records again."
    for state in health.streams:
        if state.losses:
            action = f"Start the consumer, which reads on from what is left. {republish}"
            yield Finding(
                "records-lost", f"{state.name}: {' '.join(state.losses)}", action, state.name
            )
        elif loss := recorded.get(state.name):
            yield Finding(
                "records-lost",
                f"{state.name}: {loss.last_error}",
                f"{republish} Then run `devstats ack records-lost {state.name}`.",
                subject=state.name,
                extent=(int(loss.last_at.timestamp() * 1000),),
            )


def unmapped_topics(health: Health, settings: Settings) -> Iterator[Finding]:
    for topic, stream in health.unmapped_topics.items():
        short = topic.removeprefix(f"{settings.topic_prefix}.")
        yield Finding(
            "unmapped-topic",
            f"Topic {topic} has records, and {stream} does not read it.",
            f'Add "{short}" to `topics` under [{stream}] in the mapping, try it with '
            "`devstats inspect --mapping FILE`, and run `devstats migrate --mapping FILE`.",
            subject=topic,
        )


def _backlog(state: StreamHealth) -> str:
    age = f"oldest {state.late_seconds:.0f} s" if state.late_seconds else "no usable timestamp"
    return f"{state.name} ({state.consumer}, lag {state.lag}, {age})"
