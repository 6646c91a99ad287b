"""The user's librdkafka properties under the ones that the promise rests on, and its errors."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from devstats.errors import BadUsage, DevstatsError, Fatal, Transient

REQUEST_SECONDS = 3
DEFAULTS = {
    "client.id": "devstats",
    "reconnect.backoff.max.ms": 2000,
    # A client learns of a new partition, or of a dead broker's successor, only by asking.
    "topic.metadata.refresh.interval.ms": 5000,
}
CONSUMER_DEFAULTS = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 100,
}
CONSUMER_FORCED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "allow.auto.create.topics": False,
    "check.crcs": True,
    "group.protocol": "classic",
    "partition.assignment.strategy": "roundrobin",
}
# A shared connection's own group identity would make copies of a consumer fence each other.
IGNORED = {"group.id", "group.instance.id", "group.remote.assignor", "on_commit", "logger"}
SECRET_NAME = re.compile(r"password|secret|jaas|\.key|oauthbearer\.config|passphrase")
FORBIDDEN = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Read on the topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Read on the group",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "Describe on the cluster",
}
# What the driver files under a failed login, though the broker or a token's issuer is only away
# or busy.
BROKEN_OFF = re.compile(
    "Local: (Broker transport failure|Timed out)|Connection reset|Broken pipe|Failed to acquire"
    "|Too many connects"
)

# The driver's own lines would repeat, on stderr, what our errors say.
_driver_log = logging.getLogger("devstats.librdkafka")
_driver_log.propagate = False
_driver_log.addHandler(logging.NullHandler())


class ClientConfig:
    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._properties = {k: v for k, v in properties.items() if k not in IGNORED}
        self.address = str(properties.get("bootstrap.servers") or "")
        self._refusal: Fatal | None = None

    def create[Client](self, kind: Callable[[dict[str, Any]], Client], **forced: Any) -> Client:
        return self._create(kind, DEFAULTS | self._properties | forced)

    def create_consumer[Client](
        self, kind: Callable[[dict[str, Any]], Client], forced: Mapping[str, Any]
    ) -> Client:
        return self._create(
            kind, DEFAULTS | CONSUMER_DEFAULTS | self._properties | CONSUMER_FORCED | dict(forced)
        )

    def raise_if_refused(self) -> None:
        """A failed login reaches only the error callback; requests would just time out."""
        refusal, self._refusal = self._refusal, None
        if refusal:
            raise refusal

    def translate(self, error: KafkaError, subject: str) -> DevstatsError:
        if error.code() in FORBIDDEN:
            resource = FORBIDDEN[error.code()]
            return Fatal(
                f"Kafka denies access to {subject} ({error.name()}). Grant the ACL {resource}."
            )
        if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._WAIT_COORD):
            return Transient(
                f"Kafka at {self.address} does not answer. "
                "Check the address, security.protocol and that the broker is up."
            )
        return Transient(
            f"Kafka at {self.address} failed on {subject}: {self._redact(error.str())}"
        )

    def _create[Client](
        self, kind: Callable[[dict[str, Any]], Client], config: dict[str, Any]
    ) -> Client:
        if not self.address:
            raise BadUsage("Kafka's address is not set. Set DEVSTATS_KAFKA_BOOTSTRAP_SERVERS.")
        for name, value in config.items():
            if name.endswith("_cb") and not callable(value):
                raise BadUsage(f"Kafka's property {name} takes a function. Leave it out.")
        try:
            return kind(config | {"error_cb": self._on_error, "logger": _driver_log})
        except KafkaException as failure:
            cause = self._redact(failure.args[0].str())
            raise BadUsage(f"Kafka's properties are not valid: {cause}") from None
        except (TypeError, ValueError, AttributeError) as failure:
            raise BadUsage(
                f"Kafka's properties are not valid: {self._redact(str(failure))}"
            ) from None

    def _on_error(self, error: KafkaError) -> None:
        refused = error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)
        if refused and not BROKEN_OFF.search(error.str()):
            self._refusal = Fatal(
                f"Kafka at {self.address} refused the connection: {self._redact(error.str())}\n"
                "Check the SASL and TLS properties."
            )

    def _redact(self, text: str) -> str:
        for name, value in self._properties.items():
            if SECRET_NAME.search(name) and isinstance(value, str) and value:
                text = text.replace(value, "***")
        return text
