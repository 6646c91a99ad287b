"""The live consumers: one for each topic of each stream, for as long as the mapping has it."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import suppress
from threading import Event

from devstats.clickhouse import catalog
from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import Mapping, select_with_added
from devstats.errors import DevstatsError
from devstats.ingest.consumer import LiveConsumer, Options
from devstats.loader.binding import bind
from devstats.loader.positions import check_owner
from devstats.runtime.logs import correlated_threads
from devstats.runtime.retry import WITHOUT_END, RetryBudget
from devstats.servers import Servers

MAPPING_CHECK_SECONDS = 3
MAX_CONSUMERS = 512


def consume(
    servers: Servers,
    streams: Sequence[Stream],
    *,
    until_caught_up: bool = False,
    ignore_gate: bool = False,
    seconds: float = WITHOUT_END,
    on_poll: Callable[[str, bool], None] = lambda *_: None,
) -> None:
    """Consumes for `seconds`, or until caught up. Raises `Stopped` once `stop` is set.

    `DIMENSIONS` stands for every dimension of the mapping, also one that is added later.
    `on_poll` hears a topic's name whenever its consumer goes round, and False once it has ended.
    """
    servers.reach()
    wanted = _chosen(servers.mapping(), streams)
    _check(servers, wanted)
    # A stop of their own, so that one consumer's failure ends the others but not the caller.
    budget = RetryBudget(servers.budget.seconds if until_caught_up else WITHOUT_END, Event())
    options = Options(until_caught_up, ignore_gate, on_poll)
    running: dict[tuple[str, str], Future[None]] = {}
    deadline, checked_at = time.monotonic() + seconds, time.monotonic()
    with correlated_threads(MAX_CONSUMERS) as threads:
        try:
            while time.monotonic() < deadline:
                for feed in [
                    (s.name, topic) for s in wanted for topic in servers.settings.topics(s)
                ]:
                    if feed not in running:
                        running[feed] = threads.submit(
                            LiveConsumer(servers.under(budget), *feed, options).run
                        )
                servers.budget.raise_if_stopped()
                done, pending = wait(running.values(), 0.2, FIRST_EXCEPTION)
                for finished in done:
                    finished.result()
                if until_caught_up and not pending:
                    break
                if not until_caught_up and time.monotonic() - checked_at > MAPPING_CHECK_SECONDS:
                    checked_at = time.monotonic()
                    with suppress(DevstatsError):
                        wanted = _chosen(servers.retrying_for(0).mapping(), streams)
                        running = {
                            feed: future for feed, future in running.items() if future in pending
                        }
                if not pending:
                    servers.budget.sleep(0.2)
        finally:
            budget.stop.set()


def _chosen(mapping: Mapping, streams: Sequence[Stream]) -> list[Stream]:
    known = {stream.name for stream in mapping.streams}
    names = [stream.name for stream in streams if stream.name in known]
    return select_with_added(names, mapping.streams) if names else []


def _check(servers: Servers, streams: Sequence[Stream]) -> None:
    """At the start, what is missing is more likely a wrong setting than a passing state."""
    found = catalog.read(servers.clickhouse)
    for stream in streams:
        binding = bind(servers, stream, found=found)
        for topic in binding.topics:
            check_owner(binding, topic)
