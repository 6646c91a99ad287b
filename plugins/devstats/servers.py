"""The two servers and the settings: what every use case is given."""

import copy
from collections.abc import Callable
from dataclasses import replace
from threading import Event
from typing import Any, Self

from devstats.clickhouse import mappings
from devstats.clickhouse.connection import ClientFactory, Connection
from devstats.clickhouse.database import Database
from devstats.contracts.counts import Progress
from devstats.contracts.mapping import Mapping
from devstats.kafka.cluster import Cluster
from devstats.runtime.retry import AT_START_UP, RetryBudget
from devstats.settings import Settings


class Servers:
    """`kafka` holds librdkafka properties; `clickhouse` is a URL or makes a client.

    Setting `stop` ends the work in hand. `on_progress` hears of each batch once it is committed.
    """

    def __init__(
        self,
        kafka: dict[str, Any],
        clickhouse: ClientFactory | str,
        settings: Settings | None = None,
        *,
        stop: Event | None = None,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> None:
        self.settings = settings = settings or Settings()
        self.on_progress = on_progress
        self.budget = RetryBudget(settings.retry_seconds, stop or Event())
        self.kafka = Cluster.of(kafka, self.budget)
        self.clickhouse = Database(Connection(clickhouse, settings), settings.database, self.budget)

    def retrying_for(self, seconds: float) -> Self:
        """The same connections under another retry budget."""
        return self.under(replace(self.budget, seconds=seconds))

    def under(self, budget: RetryBudget) -> Self:
        other = copy.copy(self)
        other.budget = budget
        other.kafka = replace(self.kafka, budget=budget)
        other.clickhouse = replace(self.clickhouse, budget=budget)
        return other

    def starting_up(self) -> Self:
        return self.retrying_for(min(AT_START_UP, self.budget.seconds))

    def reach(self) -> None:
        """Fails soon if a server is absent: at the start, that is more likely a wrong address."""
        starting = self.starting_up()
        starting.kafka.reach()
        starting.clickhouse.reach()

    def mapping(self) -> Mapping:
        """The mapping in force."""
        return mappings.stored(self.clickhouse).mapping
