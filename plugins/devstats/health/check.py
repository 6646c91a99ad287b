"""Asks the servers. What cannot be asked stays unknown, and becomes a finding."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from devstats.clickhouse import (
    acknowledgements,
    catalog,
    dead_letters,
    fact_reviews,
    lease,
    ledger,
    load_errors,
    table_stats,
)
from devstats.clickhouse.catalog import Catalog
from devstats.clickhouse.views import Views
from devstats.contracts.declaration import Stream
from devstats.contracts.streams import BUILT_IN
from devstats.errors import DevstatsError, GroupTaken, Stopped
from devstats.health import rules
from devstats.health.consumers import read_consumer, unmapped_topics
from devstats.health.model import ConsumerState, Finding, Health, StreamHealth, TableState
from devstats.loader import unfilled
from devstats.loader.binding import bind
from devstats.runtime.logs import correlated_threads
from devstats.servers import Servers

THREADS = 6
UNTIL_THEN = "Until then, the rest is unknown. Nothing that was read is lost."


def check(servers: Servers, retry_seconds: float = 2) -> Health:
    servers, began = servers.retrying_for(retry_seconds), datetime.now(UTC)
    with correlated_threads(THREADS) as threads:
        asker = _Asker(threads.submit)
        kafka = asker.ask(servers.kafka.reach, "kafka-down")
        found = asker.answer(asker.ask(lambda: catalog.read(servers.clickhouse), "clickhouse-down"))
        mapping = asker.answer(asker.ask(servers.mapping)) if found else None
        asker.answer(kafka)
        health = Health(began, [StreamHealth(stream.name) for stream in BUILT_IN.streams])
        if found and mapping:
            health = _read(servers, asker, Views(mapping, found.tables), found, began)
        closed = (
            asker.answer(asker.ask(lambda: acknowledgements.read(servers.clickhouse)))
            if mapping
            else None
        )
    found_by_rules = rules.findings(health, mapping or BUILT_IN, servers.settings)
    still_open = [finding for finding in found_by_rules if not _is_closed(finding, closed or {})]
    blind_spots = list(asker.blind_spots.values())
    return replace(health, is_complete=not blind_spots, findings=blind_spots + still_open)


def gaps_query(servers: Servers) -> str:
    """The rows of the view `dimension_gaps`, found as quickly as the check finds them."""
    views = Views(servers.mapping(), catalog.read(servers.clickhouse).tables)
    return views.query("dimension_gaps", fact_reviews.review(servers.clickhouse, views).objects)


class _Asker:
    """Asks questions side by side, and turns the first failure of each kind into a finding."""

    def __init__(self, submit: Callable[..., Future[Any]]) -> None:
        self.blind_spots: dict[str, Finding] = {}
        self._submit = submit

    def ask[T](
        self, question: Callable[[], T], kind: str = "check-failed"
    ) -> Future[tuple[T | None, Finding | None]]:
        def attempt() -> tuple[T | None, Finding | None]:
            try:
                return question(), None
            except Stopped:
                raise
            except GroupTaken as error:
                problem, _, action = str(error).partition("\n")
                return None, Finding("group-taken", problem, action)
            except DevstatsError as error:
                return None, Finding(kind, " ".join(str(error).splitlines()), UNTIL_THEN)

        return self._submit(attempt)

    def answer[T](self, asked: Future[tuple[T | None, Finding | None]]) -> T | None:
        answer, failure = asked.result()
        if failure:
            self.blind_spots.setdefault(failure.kind, failure)
        return answer


def _read(servers: Servers, asker: _Asker, views: Views, found: Catalog, began: datetime) -> Health:
    database, mapping = servers.clickhouse, views.mapping
    has_kafka = "kafka-down" not in asker.blind_spots
    reviewing = asker.ask(lambda: fact_reviews.review(database, views))
    records = asker.ask(lambda: _read_records(servers, began))
    topics = asker.ask(lambda: unmapped_topics(servers, mapping) if has_kafka else {})
    consumers = [
        asker.ask(partial(_read_consumer, servers, s, found, has_kafka)) for s in mapping.streams
    ]
    review = asker.answer(reviewing)
    scope = review.objects if review else None
    gaps = asker.ask(lambda: _read_gaps(servers, views.query("dimension_gaps", scope)))
    anomalies = asker.ask(
        lambda: table_stats.anomalies(database, views.query("price_anomalies", scope))
    )
    tables = [
        asker.ask(partial(_read_table, servers, s, found, review, has_kafka))
        for s in mapping.streams
    ]
    streams = [
        StreamHealth(
            stream.name,
            **vars(asker.answer(consumer) or ConsumerState()),
            **vars(asker.answer(table) or TableState()),
        )
        for stream, consumer, table in zip(mapping.streams, consumers, tables, strict=True)
    ]
    return replace(
        asker.answer(records) or Health(began, []),
        streams=streams,
        gaps=asker.answer(gaps) or [],
        anomalies=asker.answer(anomalies) or [],
        unmapped_topics=asker.answer(topics) or {},
    )


def _read_consumer(
    servers: Servers, stream: Stream, found: Catalog, has_kafka: bool
) -> ConsumerState:
    return read_consumer(bind(servers, stream, found=found)) if has_kafka else ConsumerState()


def _read_records(servers: Servers, began: datetime) -> Health:
    database = servers.clickhouse
    return Health(
        began,
        [],
        gate=ledger.gate(database),
        lease=next(
            (claim for claim in lease.live_claims(database) if claim.state == "holding"), None
        ),
        runs=ledger.recent(database),
        dead_letters=dead_letters.by_reason(database, dead_letters.Filter()),
        dead_letters_ever=dead_letters.ever(database),
        troubles=load_errors.recent(database),
    )


def _read_gaps(servers: Servers, query: str) -> list[table_stats.Gap]:
    gaps = table_stats.gaps(servers.clickhouse, query, servers.settings.gap_seconds)
    return [
        replace(gap, dead_lettered=table_stats.dead_lettered(servers.clickhouse, gap))
        for gap in gaps
    ]


def _read_table(
    servers: Servers,
    stream: Stream,
    found: Catalog,
    review: fact_reviews.Review | None,
    has_kafka: bool,
) -> TableState:
    binding = bind(
        servers, stream, found=found, topics=None if has_kafka and stream.kind.is_history else []
    )
    size = (
        review.size
        if review and stream.kind.is_history
        else table_stats.size(servers.clickhouse, stream)
    )
    rates = unfilled.fill_rates(binding)
    return TableState(
        rows=size.rows,
        newest=size.newest,
        fill_rates=rates,
        unfilled=unfilled.among(binding, rates),
    )


def _is_closed(finding: Finding, closed: dict[str, list[int]]) -> bool:
    seen = closed.get(finding.key)
    return bool(finding.extent and seen) and all(
        now <= then for now, then in zip(finding.extent, seen or (), strict=False)
    )
