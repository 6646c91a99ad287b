"""A live consumer's `/metrics` and `/healthz`. Lag is asked of the broker at each scrape."""

import socket
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from threading import Thread
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, Metric, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from devstats.contracts.counts import COUNT_NAMES, Counts
from devstats.errors import BadUsage, DevstatsError
from devstats.health.consumers import read_consumer
from devstats.loader.binding import bind
from devstats.servers import Servers

MAX_SILENT_SECONDS = 30


def serve(
    servers: Servers,
    totals: Mapping[str, Counts],
    polled_at: Mapping[str, float],
    address: tuple[str, int],
) -> None:
    registry, began = CollectorRegistry(), time.monotonic()
    registry.register(_Collector(servers.retrying_for(0), totals))
    metrics = make_wsgi_app(registry)

    def application(request: dict[str, Any], respond: Any) -> Iterable[bytes]:
        if request["PATH_INFO"] in ("/", "/metrics"):
            return metrics(request, respond)  # type: ignore[no-any-return]
        status, text = "404 Not Found", "Ask for /metrics or /healthz."
        if request["PATH_INFO"] == "/healthz":
            polls = dict(polled_at) or {"any topic": began}
            silent = [
                topic for topic, at in polls.items() if time.monotonic() - at > MAX_SILENT_SECONDS
            ]
            status = "503 Service Unavailable" if silent else "200 OK"
            text = f"Not polling {', '.join(silent)}." if silent else "Polling."
        respond(status, [("Content-Type", "text/plain")])
        return [f"{text}\n".encode()]

    try:
        server = make_server(*address, application, _Server.for_host(address[0]), _QuietHandler)
    except OSError as error:
        raise BadUsage(
            f"Cannot serve metrics on {address[0]}:{address[1]}: {error.strerror}."
        ) from None
    Thread(target=server.serve_forever, daemon=True).start()


class _Server(ThreadingWSGIServer):
    @classmethod
    def for_host(cls, host: str) -> type[_Server]:
        return type("_Server", (cls,), {"address_family": socket.getaddrinfo(host, None)[0][0]})


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, *_: Any) -> None:
        """A line for each scrape would bury the consumer's own."""


class _Collector(Collector):
    def __init__(self, servers: Servers, totals: Mapping[str, Counts]) -> None:
        self._servers, self._totals = servers, totals
        self._began = time.monotonic()

    def collect(self) -> Iterator[Metric]:
        totals = dict(self._totals)
        for name in COUNT_NAMES:
            counter = CounterMetricFamily(f"devstats_{name}", "Since the start", labels=["stream"])
            for stream, counts in totals.items():
                counter.add_metric([stream], getattr(counts, name))
            yield counter
        states = {}
        # What is unknown is left out, so that it cannot be taken for zero.
        with suppress(DevstatsError):
            for declared in (s for s in self._servers.mapping().streams if s.name in totals):
                states[declared.name] = read_consumer(bind(self._servers, declared))
        for name, meaning in (("lag", "Unread offsets"), ("late_seconds", "Oldest unread record")):
            gauge = GaugeMetricFamily(f"devstats_{name}", meaning, labels=["stream"])
            for stream, state in states.items():
                if (value := getattr(state, name)) is not None:
                    gauge.add_metric([stream], value)
            yield gauge
        yield GaugeMetricFamily(
            "devstats_duration_seconds", "Uptime", time.monotonic() - self._began
        )
