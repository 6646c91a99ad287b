"""Questions to the broker about topics and groups, and commits for groups without members."""

from collections.abc import Callable, Mapping
from concurrent import futures
from dataclasses import dataclass
from datetime import datetime
from functools import _lru_cache_wrapper, cache
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    ConsumerGroupState,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]

from devstats.contracts.offsets import Bounds, Commit
from devstats.errors import Fatal, Missing
from devstats.kafka.client_config import REQUEST_SECONDS, ClientConfig
from devstats.kafka.group_offsets import GroupOffsets
from devstats.retry import Patience

T = TypeVar("T")


class Topic(NamedTuple):
    name: str
    id: str
    partitions: list[int]


@dataclass(frozen=True)
class Cluster:
    config: ClientConfig
    admin: "_lru_cache_wrapper[AdminClient]"
    offsets_of: Callable[[str], GroupOffsets]
    patience: Patience

    @classmethod
    def of(cls, properties: Mapping[str, Any], patience: Patience) -> "Cluster":
        """Each client is made on first use."""
        config = ClientConfig(properties)
        admin = cache(lambda: config.create(AdminClient))
        return cls(config, admin, cache(lambda group: GroupOffsets(config, group)), patience)

    def reach(self) -> None:
        self._ask("the cluster", AdminClient.describe_cluster)

    def topic(self, name: str) -> Topic:
        found = self._ask(f"topic {name}", AdminClient.describe_topics, TopicCollection([name]))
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

    def may_be_compacted(self, topic: Topic) -> bool:
        resource = ConfigResource(ResourceType.TOPIC, topic.name)
        try:
            found = self._ask(f"topic {topic.name}", AdminClient.describe_configs, [resource])
        except Fatal:
            return True  # Asking takes an ACL that nothing else needs.
        return "compact" in found[resource]["cleanup.policy"].value

    def committed(self, group: str, topic: Topic) -> dict[int, Commit]:
        return self._retry(
            f"topic {topic.name} for group {group}",
            lambda: self.offsets_of(group).read(topic.name, topic.partitions),
        )

    def commit(self, group: str, topic: Topic, commits: Mapping[int, Commit]) -> None:
        self._retry(
            f"topic {topic.name} for group {group}",
            lambda: self.offsets_of(group).write(topic.name, commits),
        )

    def has_members(self, group: str) -> bool:
        listed = self._ask("the groups", AdminClient.list_consumer_groups)[None]
        states = [found.state for found in listed.valid if found.group_id == group]
        if listed.errors and not states:
            raise self.config.translate(listed.errors[0], "the groups")
        return bool(set(states) - {ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD})

    def _offsets(
        self, topic: Topic, spec: object, level: IsolationLevel = IsolationLevel.READ_UNCOMMITTED
    ) -> dict[int, int]:
        request = {TopicPartition(topic.name, partition): spec for partition in topic.partitions}
        call = AdminClient.list_offsets
        found = self._ask(f"topic {topic.name}", call, request, isolation_level=level)
        return {asked.partition: answer.offset for asked, answer in found.items()}

    def _ask(
        self, subject: str, call: Callable[..., Any], *request: object, **options: Any
    ) -> dict[Any, Any]:
        """The answers by their keys; a single answer is under None."""

        def attempt() -> dict[Any, Any]:
            admin = self.admin()
            sent = call(admin, *request, request_timeout=REQUEST_SECONDS, **options)
            pending = sent if isinstance(sent, dict) else {None: sent}
            while futures.wait(pending.values(), timeout=0.05).not_done:
                # Polling runs the callbacks: errors, and the renewal of OAuth tokens.
                admin.poll(0)
                self.config.raise_if_refused()
            admin.poll(0)
            try:
                return {key: answer.result() for key, answer in pending.items()}
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError._TIMED_OUT:
                    # After a change of leader, the client would repeat its stale epoch for ever.
                    self.admin.cache_clear()
                raise

        return self._retry(subject, attempt)

    def _retry(self, subject: str, action: Callable[[], T]) -> T:
        def attempt() -> T:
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
                raise Fatal(f"Kafka refuses a commit to {subject}: it has members. Stop them.")
            raise self.config.translate(error, subject)

        return self.patience.retry(attempt)
