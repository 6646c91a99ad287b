"""A live consumer's metrics. Lag is asked of the broker at each scrape, as `status` asks it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from devstats.contracts.counts import Counts
from devstats.contracts.streams import named
from devstats.errors import BadUsage, DevstatsError
from devstats.health.check import read_consumer
from devstats.health.model import StreamHealth
from devstats.servers import Servers


def serve_metrics(servers: Servers, totals: Mapping[str, Counts], host: str, port: int) -> None:
    registry = CollectorRegistry()
    registry.register(_Collector(servers.retrying_for(0), totals))
    try:
        start_http_server(port, host, registry)
    except OSError as error:
        raise BadUsage(f"Cannot serve metrics on {host}:{port}: {error.strerror}.") from None


class _Collector(Collector):
    def __init__(self, servers: Servers, totals: Mapping[str, Counts]) -> None:
        self._servers, self._totals = servers, totals
        self._began = time.monotonic()

    def collect(self) -> Iterator[Metric]:
        for count in fields(Counts):
            counter = CounterMetricFamily(
                f"devstats_{count.name}", "Since the start", labels=["stream"]
            )
            for stream, counts in self._totals.items():
                counter.add_metric([stream], getattr(counts, count.name))
            yield counter
        states = [StreamHealth(stream) for stream in self._totals]
        # What is unknown is left out, so that it cannot be taken for zero.
        with suppress(DevstatsError):
            for state in states:
                read_consumer(self._servers, named(state.name), state)
        for name, meaning in (("lag", "Unread offsets"), ("late_seconds", "Oldest unread record")):
            gauge = GaugeMetricFamily(f"devstats_{name}", meaning, labels=["stream"])
            for state in states:
                if (value := getattr(state, name)) is not None:
                    gauge.add_metric([state.name], value)
            yield gauge
        yield GaugeMetricFamily(
            "devstats_duration_seconds", "Uptime", time.monotonic() - self._began
        )
