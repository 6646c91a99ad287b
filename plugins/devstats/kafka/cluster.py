"""Questions to the broker about topics and groups, and commits for groups without members."""

from collections.abc import Callable, Iterable, Mapping
from concurrent import futures
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from devstats.contracts.offsets import Bounds, Commit
from devstats.errors import Fatal, Missing
from devstats.kafka.client_config import ClientConfig
from devstats.retry import Patience

REQUEST_SECONDS = 3


class Topic(NamedTuple):
    name: str
    id: str
    partitions: list[int]


@dataclass(frozen=True)
class Cluster:
    config: ClientConfig
    connect: Callable[[], AdminClient]
    patience: Patience

    @classmethod
    def of(cls, properties: Mapping[str, Any], patience: Patience) -> "Cluster":
        config = ClientConfig(properties)
        return cls(config, cache(lambda: config.create(AdminClient)), patience)

    @property
    def admin(self) -> AdminClient:
        return self.connect()

    def reach(self) -> None:
        def describe(_: None, **options: Any) -> dict[None, Any]:
            return {None: self.admin.describe_cluster(**options)}

        self._ask("the cluster", describe, None)

    def topic(self, name: str) -> Topic:
        found = self._ask(f"topic {name}", self.admin.describe_topics, TopicCollection([name]))
        partitions = sorted(partition.id for partition in found[name].partitions)
        return Topic(name, str(found[name].topic_id), partitions)

    def bounds(self, topic: Topic) -> dict[int, Bounds]:
        # In this order, so that start <= stable <= end though the log moves meanwhile.
        start = self._offsets(topic, OffsetSpec.earliest())
        stable = self._offsets(topic, OffsetSpec.latest(), IsolationLevel.READ_COMMITTED)
        end = self._offsets(topic, OffsetSpec.latest())
        return {p: Bounds(start[p], stable[p], end[p]) for p in topic.partitions}

    def offsets_at(self, topic: Topic, time: datetime) -> dict[int, int]:
        """The first offset at or after `time`, in the partitions that have one."""
        found = self._offsets(topic, OffsetSpec.for_timestamp(max(0, int(time.timestamp() * 1000))))
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def committed(self, group: str, topic: Topic) -> dict[int, Commit]:
        asked = [TopicPartition(topic.name, partition) for partition in topic.partitions]
        return {
            found.partition: Commit(found.offset, found.metadata or "")
            for found in self._group_offsets(self.admin.list_consumer_group_offsets, group, asked)
            if found.offset >= 0
        }

    def commit(self, group: str, topic: Topic, commits: Mapping[int, Commit]) -> None:
        offsets = to_partitions(topic, commits)
        self._group_offsets(self.admin.alter_consumer_group_offsets, group, offsets)

    def members(self, group: str) -> int:
        found = self._ask(f"group {group}", self.admin.describe_consumer_groups, [group])
        return len(found[group].members)

    def _offsets(
        self, topic: Topic, spec: object, level: IsolationLevel = IsolationLevel.READ_UNCOMMITTED
    ) -> dict[int, int]:
        request = {TopicPartition(topic.name, partition): spec for partition in topic.partitions}
        found = self._ask(
            f"topic {topic.name}", self.admin.list_offsets, request, isolation_level=level
        )
        return {asked.partition: answer.offset for asked, answer in found.items()}

    def _group_offsets(
        self, call: Callable[..., Any], group: str, partitions: list[TopicPartition]
    ) -> list[TopicPartition]:
        def attempt() -> list[TopicPartition]:
            request = [ConsumerGroupTopicPartitions(group, partitions)]
            answers: list[TopicPartition] = self._await(call, request)[group].topic_partitions
            raise_partition_errors(answers)
            return answers

        return self._retry(f"group {group} on topic {partitions[0].topic}", attempt)  # type: ignore[no-any-return]

    def _ask(self, subject: str, call: Callable[..., Any], request: object, **options: Any) -> Any:
        return self._retry(subject, lambda: self._await(call, request, **options))

    def _retry(self, subject: str, action: Callable[[], Any]) -> Any:
        def attempt() -> Any:
            try:
                return action()
            except KafkaException as failure:
                error = failure.args[0]
            if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise Missing(
                    f"Kafka at {self.config.address} has no {subject}. "
                    "Create it, or check DEVSTATS_TOPIC_PREFIX."
                )
            if error.code() == KafkaError.UNKNOWN_MEMBER_ID:
                raise Fatal(f"Kafka will not move {subject}: it has members. Stop them first.")
            raise self.config.translate(error, subject)

        return self.patience.retry(attempt)

    def _await(self, call: Callable[..., Any], request: object, **options: Any) -> dict[Any, Any]:
        pending = call(request, request_timeout=REQUEST_SECONDS, **options)
        while futures.wait(pending.values(), timeout=0.05).not_done:
            # Polling runs the callbacks: errors, and the renewal of OAuth tokens.
            self.admin.poll(0)
            self.config.raise_if_refused()
        self.admin.poll(0)
        return {key: answer.result() for key, answer in pending.items()}


def to_partitions(topic: Topic, commits: Mapping[int, Commit]) -> list[TopicPartition]:
    return [TopicPartition(topic.name, p, c.offset, c.metadata) for p, c in commits.items()]


def raise_partition_errors(answers: Iterable[TopicPartition]) -> None:
    """A refused commit raises nothing by itself: each partition carries its own error."""
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
