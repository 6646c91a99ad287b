"""A group's commits, through a consumer that never joins it.

The admin client has calls for this, and for describing a group. In librdkafka 2.16 they hang,
and can abort the process, once the connection to the group's coordinator has dropped.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from devstats.contracts.offsets import Commit
from devstats.kafka.client_config import FORBIDDEN, REQUEST_SECONDS, ClientConfig


class GroupOffsets:
    def __init__(self, config: ClientConfig, group: str) -> None:
        # A commit takes no timeout of its own: these two bound it.
        limits = dict.fromkeys(("session.timeout.ms", "socket.timeout.ms"), REQUEST_SECONDS * 1000)
        quiet = {"group.id": group, "fetch.wait.max.ms": 100, **limits}
        self._config, self._consumer = config, config.create_consumer(Consumer, quiet)
        self._lock = Lock()
        self._denial: KafkaError | None = None

    def read(self, topic: str, partitions: Iterable[int]) -> dict[int, Commit]:
        with self._request():
            asked = [TopicPartition(topic, partition) for partition in partitions]
            found = _checked(self._consumer.committed(asked, REQUEST_SECONDS))
        return {
            at.partition: Commit(at.offset, at.metadata or "") for at in found if at.offset >= 0
        }

    def write(self, topic: str, commits: Mapping[int, Commit]) -> None:
        with self._request():
            commit(self._consumer, topic, commits)

    @contextmanager
    def _request(self) -> Iterator[None]:
        """Without the group's ACL a request just times out.

        The driver reports the denial once, as an event, so it is kept for later failures.
        """
        with self._lock:
            self._take_events()
            try:
                yield
            except KafkaException as failure:
                self._take_events()
                raise KafkaException(self._denial or failure.args[0]) from None
            self._denial = None

    def _take_events(self) -> None:
        while (event := self._consumer.poll(0)) is not None:
            if (error := event.error()) and error.code() in FORBIDDEN:
                self._denial = error
        self._config.raise_if_refused()


def commit(consumer: Consumer, topic: str, commits: Mapping[int, Commit]) -> None:
    offsets = [TopicPartition(topic, p, at.offset, at.metadata) for p, at in commits.items()]
    _checked(consumer.commit(offsets=offsets, asynchronous=False))


def _checked(answers: list[TopicPartition]) -> list[TopicPartition]:
    """A refusal may raise nothing by itself: each partition carries its own error."""
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return answers
