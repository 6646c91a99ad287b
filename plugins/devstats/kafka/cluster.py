"""Questions to the broker about topics and groups, and commits for groups without members."""

from collections.abc import Callable, Mapping
from concurrent import futures
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Protocol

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
from devstats.errors import Changed, Fatal, Missing, Transient
from devstats.kafka.client_config import REQUEST_SECONDS, ClientConfig
from devstats.kafka.group_offsets import GroupOffsets
from devstats.runtime.retry import RetryBudget

NO_TOPIC_ID = "A" * 22


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    partitions: list[int]


class _CachedAdmin(Protocol):
    def __call__(self) -> AdminClient: ...
    def cache_clear(self) -> None: ...


@dataclass(frozen=True)
class Cluster:
    config: ClientConfig
    admin: _CachedAdmin
    offsets_of: Callable[[str], GroupOffsets]
    budget: RetryBudget

    @classmethod
    def of(cls, properties: Mapping[str, Any], budget: RetryBudget) -> Cluster:
        """Each client is made on first use."""
        config = ClientConfig(properties)
        admin = cache(lambda: config.create(AdminClient))
        return cls(config, admin, cache(lambda group: GroupOffsets(config, group)), budget)

    def reach(self) -> int:
        """The number of brokers."""
        return len(self._ask("the cluster", AdminClient.describe_cluster)[None].nodes)

    def topic(self, name: str) -> Topic:
        found = self._ask(f"topic {name}", AdminClient.describe_topics, TopicCollection([name]))
        partitions = sorted(partition.id for partition in found[name].partitions)
        if (topic_id := str(found[name].topic_id)) == NO_TOPIC_ID:
            raise Fatal(
                f"Kafka at {self.config.address} gives no id for topic {name}, so a recreated "
                "topic could not be told from the old one. Upgrade the broker."
            )
        return Topic(name, topic_id, partitions)

    def check_same(self, topic: Topic) -> None:
        if not self._exists(topic):
            raise Changed(
                f"Topic {topic.name} was deleted or recreated while it was read. Start a new run."
            )

    def topic_names(self) -> list[str]:
        listed = self._retry("the topics", lambda: self.admin().list_topics(None, REQUEST_SECONDS))
        return list(listed.topics)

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

    def settings_of(self, topic: Topic) -> dict[str, str] | None:
        """None without the ACL DescribeConfigs, which nothing else needs."""
        resource = ConfigResource(ResourceType.TOPIC, topic.name)
        try:
            found = self._ask(f"topic {topic.name}", AdminClient.describe_configs, [resource])
        except Fatal:
            return None
        return {name: setting.value for name, setting in found[resource].items()}

    def may_be_compacted(self, topic: Topic) -> bool:
        settings = self.settings_of(topic)
        return settings is None or "compact" in settings["cleanup.policy"]

    def committed(self, group: str, topic: Topic) -> dict[int, Commit]:
        return self._retry(
            f"topic {topic.name} for group {group}",
            lambda: self.offsets_of(group).read(topic.name, topic.partitions),
            topic,
        )

    def commit(self, group: str, topic: Topic, commits: Mapping[int, Commit]) -> None:
        self._retry(
            f"topic {topic.name} for group {group}",
            lambda: self.offsets_of(group).write(topic.name, commits),
            topic,
        )

    def has_members(self, group: str) -> bool:
        listed = self._ask("the groups", AdminClient.list_consumer_groups)[None]
        states = [found.state for found in listed.valid if found.group_id == group]
        if listed.errors and not states:
            raise self.config.translate(listed.errors[0], "the groups")
        return bool(set(states) - {ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD})

    def _exists(self, topic: Topic) -> bool:
        try:
            return self.topic(topic.name).id == topic.id
        except Missing:
            return False

    def _offsets(
        self, topic: Topic, spec: object, level: IsolationLevel = IsolationLevel.READ_UNCOMMITTED
    ) -> dict[int, int]:
        request = {TopicPartition(topic.name, partition): spec for partition in topic.partitions}
        call = AdminClient.list_offsets
        found = self._ask(f"topic {topic.name}", call, request, about=topic, isolation_level=level)
        return {asked.partition: answer.offset for asked, answer in found.items()}

    def _ask(
        self,
        subject: str,
        call: Callable[..., Any],
        *request: object,
        about: Topic | None = None,
        **options: Any,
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
                if failure.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    # The client would go on asking a dead controller, or repeat a stale epoch.
                    self.admin.cache_clear()
                raise

        return self._retry(subject, attempt, about)

    def _retry[T](self, subject: str, action: Callable[[], T], about: Topic | None = None) -> T:
        """While the topic `about` exists, a broker's "unknown topic or partition" is retried."""

        def attempt() -> T:
            try:
                return action()
            except KafkaException as failure:
                error = failure.args[0]
            if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                if about and self._exists(about):
                    # The brokers learn of a new partition one after another.
                    raise Transient(f"Not every broker knows all partitions of {subject} yet.")
                raise Missing(
                    f"Kafka at {self.config.address} has no {subject}. "
                    "Create it, or check DEVSTATS_TOPIC_PREFIX and the mapping's topics."
                )
            if error.code() == KafkaError.UNKNOWN_MEMBER_ID:
                raise Fatal(f"Kafka refuses a commit to {subject}: it has members. Stop them.")
            raise self.config.translate(error, subject)

        return self.budget.retry(attempt)
