"""Writes to Kafka, for the sandbox alone: the loader only ever reads."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.cimpl import NewTopic

from devstats.errors import Fatal
from devstats.kafka.cluster import Cluster

DELIVERY_SECONDS = 30


class Outgoing(NamedTuple):
    topic: str
    key: str
    value: bytes
    headers: Mapping[str, str] = {}


def create_topics(cluster: Cluster, partitions: Mapping[str, int]) -> None:
    requests = [NewTopic(name, count, 1) for name, count in partitions.items()]
    for created in (
        cluster.admin().create_topics(requests, request_timeout=DELIVERY_SECONDS).values()
    ):
        try:
            created.result()
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise cluster.config.translate(failure.args[0], "new topics") from None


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
    for count, (topic, key, value, headers) in enumerate(messages, 1):
        producer.produce(topic, value, key, headers=dict(headers))
        if count % 20_000 == 0:
            producer.flush()
        if failures:
            break
    producer.flush()
    if failures:
        raise Fatal(f"Kafka at {cluster.config.address} did not take a record: {failures[0]}")
    return count
