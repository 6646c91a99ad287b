"""Metrics through Airflow's stats. The stream is in the name, since plain StatsD drops tags."""

import time
from dataclasses import asdict
from datetime import timedelta

from airflow.sdk.observability import stats
from pydantic.alias_generators import to_snake

from devstats.contracts.counts import Progress
from devstats.contracts.streams import STREAMS
from devstats.health.model import Health


def report_progress(progress: Progress) -> None:
    for name, count in asdict(progress.counts).items():
        if count:
            stats.incr(_name(progress.stream, name), count)
    if progress.lag is not None:
        stats.gauge(_name(progress.stream, "backfill_lag"), progress.lag)


def report_duration(stream: str, seconds: float) -> None:
    stats.timing(_name(stream, "duration"), timedelta(seconds=seconds))


def report_health(health: Health) -> None:
    stats.gauge("devstats.watchdog.heartbeat", time.time())
    for state in health.streams:
        open_letters = sum(
            group.count for group in health.dead_letters if group.stream == state.name
        )
        gauges = {
            "rows": state.rows,
            "lag": state.lag,
            "late_seconds": state.late_seconds,
            "dead_letters": open_letters if health.gate else None,
        }
        for name, value in gauges.items():
            if value is not None:
                stats.gauge(_name(state.name, name), value)


def _name(stream: str, metric: str) -> str:
    slug = next(
        (built_in.slug for built_in in STREAMS if built_in.name == stream), to_snake(stream)
    )
    return f"devstats.{slug.replace('-', '_')}.{metric}"
