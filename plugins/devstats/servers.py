"""The two servers and the settings: what every use case is given."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from threading import Event
from typing import Any, Self

from devstats.clickhouse import schema
from devstats.clickhouse.connection import ClientFactory, Connection
from devstats.clickhouse.database import Database
from devstats.contracts.counts import Progress
from devstats.contracts.offsets import Origin
from devstats.contracts.streams import Stream
from devstats.kafka.cluster import Cluster, Topic
from devstats.kafka.range_reader import check_same_topic
from devstats.retry import AT_START_UP, Patience
from devstats.settings import Settings


class Servers:
    """`kafka` holds librdkafka properties; `clickhouse` is a URL or makes a client.

    Setting `stop` ends the work in hand. `on_progress` hears of each batch once it is committed.
    """

    def __init__(
        self,
        kafka: Mapping[str, Any],
        clickhouse: ClientFactory | str,
        settings: Settings | None = None,
        *,
        stop: Event | None = None,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> None:
        self.settings = settings = settings or Settings()
        self.on_progress = on_progress
        self.patience = Patience(settings.retry_seconds, stop or Event())
        self.kafka = Cluster.of(kafka, self.patience)
        self.clickhouse = Database(
            Connection(clickhouse, settings), settings.database, self.patience
        )

    def retrying_for(self, seconds: float) -> Self:
        """The same connections under another retry budget."""
        return self.under(replace(self.patience, seconds=seconds))

    def under(self, patience: Patience) -> Self:
        other = copy.copy(self)
        other.patience = patience
        other.kafka = replace(self.kafka, patience=patience)
        other.clickhouse = replace(self.clickhouse, patience=patience)
        return other

    def starting_up(self) -> Self:
        return self.retrying_for(min(AT_START_UP, self.patience.seconds))

    def reach(self) -> None:
        """Fails soon if a server is absent: at the start, that is more likely a wrong address."""
        starting = self.starting_up()
        starting.kafka.reach()
        starting.clickhouse.reach()

    def locate(self, stream: Stream) -> tuple[Topic, Origin]:
        """The stream's topic, once it and a table fit for it are known to exist."""
        topic = self.kafka.topic(self.settings.topic(stream))
        return topic, Origin(topic.id, schema.checked_table_id(self.clickhouse, stream))

    def check_unchanged(self, stream: Stream, topic: Topic, origin: Origin) -> None:
        check_same_topic(self.kafka, topic)
        schema.check_same_table(self.clickhouse, stream, origin.table_id)
