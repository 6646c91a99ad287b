"""Writes to Kafka, for the sandbox alone: the loader only ever reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import tenacity
from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.cimpl import NewTopic

from devstats.errors import Fatal, Missing, Transient
from devstats.kafka.cluster import Cluster

DELIVERY_SECONDS = 30


@dataclass(frozen=True)
class Outgoing:
    topic: str
    key: str
    value: bytes
    headers: Mapping[str, str] = field(default_factory=dict)


def create_topics(
    cluster: Cluster, partitions: Mapping[str, int], config: Mapping[str, str] = {}
) -> None:
    """Returns once the broker serves them, which is a moment after it says that it made them."""
    requests = [
        NewTopic(name, count, -1, config=dict(config)) for name, count in partitions.items()
    ]
    for created in (
        cluster.admin().create_topics(requests, request_timeout=DELIVERY_SECONDS).values()
    ):
        try:
            created.result()
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise cluster.config.translate(failure.args[0], "new topics") from None
    at_once = replace(cluster, budget=replace(cluster.budget, seconds=0))
    for attempt in tenacity.Retrying(
        retry=tenacity.retry_if_exception_type((Missing, Transient)),
        wait=tenacity.wait_fixed(0.01),
        stop=tenacity.stop_after_delay(DELIVERY_SECONDS),
        reraise=True,
    ):
        with attempt:
            for name in partitions:
                at_once.bounds(at_once.topic(name))


def publish(cluster: Cluster, messages: Iterable[Outgoing]) -> int:
    failures: list[KafkaError | None] = []

    def on_failure(error: KafkaError | None, _: Message) -> None:
        failures.append(error)

    forced = {
        "enable.idempotence": True,
        "delivery.report.only.error": True,
        "message.timeout.ms": DELIVERY_SECONDS * 1000,
        "on_delivery": on_failure,
    }
    producer, count = cluster.config.create(Producer, **forced), 0
    for count, message in enumerate(messages, 1):
        producer.produce(message.topic, message.value, message.key, headers=dict(message.headers))
        if count % 20_000 == 0:
            producer.flush()
        if failures:
            break
    producer.flush()
    if failures:
        raise Fatal(f"Kafka at {cluster.config.address} did not take a record: {failures[0]}")
    return count
