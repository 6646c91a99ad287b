"""A look at what follows a mark, without moving anything."""

import time
from contextlib import closing
from dataclasses import dataclass, field

from devstats.contracts.offsets import Mark, Marks
from devstats.errors import Transient
from devstats.kafka.client_config import REQUEST_SECONDS
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.fetcher import WITHOUT_WAITING, Fetcher

# A producer's clock may be this far ahead of ours.
CLOCK_SKEW_SECONDS = 10


@dataclass(frozen=True)
class Peek:
    ages: dict[int, float | None] = field(default_factory=dict)
    """Seconds since each partition's next record was published.

    None for a record with no timestamp, or one in the future."""
    out_of_range: set[int] = field(default_factory=set)


def peek(
    cluster: Cluster, group: str, topic: Topic, marks: Marks, *, uncommitted: bool = False
) -> Peek:
    found = Peek()
    if not marks:
        return found
    isolation = {"isolation.level": "read_uncommitted"} if uncommitted else {}
    deadline = time.monotonic() + REQUEST_SECONDS + cluster.budget.seconds
    with closing(Fetcher(cluster, group, topic, WITHOUT_WAITING | isolation)) as fetcher:
        fetcher.assign(marks)
        while fetcher.marks:
            if time.monotonic() > deadline:
                raise Transient(f"Kafka sends nothing of topic {topic.name}.")
            polled = fetcher.poll(0.05)
            for record in polled.records:
                found.ages.setdefault(record.partition(), _age(record.timestamp()[1]))
            found.out_of_range.update(polled.out_of_range)
            fetcher.drop({*found.ages, *polled.at_end, *polled.out_of_range})
    return found


def held_back(cluster: Cluster, group: str, topic: Topic) -> dict[int, float | None]:
    """For each partition with an open transaction, the age of the first record that it holds."""
    log = cluster.bounds(topic)
    marks = {p: Mark.at(bounds.stable) for p, bounds in log.items() if bounds.stable < bounds.end}
    ages = peek(cluster, group, topic, marks, uncommitted=True).ages
    # A transaction may have ended meanwhile.
    now = cluster.bounds(topic) if ages else log
    return {p: age for p, age in ages.items() if now[p].stable == log[p].stable}


def _age(milliseconds: int) -> float | None:
    age = time.time() - milliseconds / 1000
    return max(age, 0) if milliseconds >= 0 and age > -CLOCK_SKEW_SECONDS else None
