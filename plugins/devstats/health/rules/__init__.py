"""What needs attention, and what to do about it. No I/O."""

from devstats.contracts.mapping import Mapping
from devstats.health.model import Finding, Health
from devstats.health.rules import consumers, runs, tables
from devstats.settings import Settings


def findings(health: Health, mapping: Mapping, settings: Settings) -> list[Finding]:
    return [
        *runs.failures(health, mapping),
        *runs.differences(health),
        *runs.long_lease(health, settings),
        *consumers.closed_gate(health, mapping),
        *consumers.lateness(health, mapping, settings),
        *consumers.open_transactions(health),
        *consumers.insert_errors(health),
        *consumers.losses(health),
        *consumers.unmapped_topics(health, settings),
        *tables.lost_rows(health, mapping),
        *tables.dead_letters(health),
        *tables.unfilled_columns(health),
        *tables.gaps(health, settings),
        *tables.anomalies(health),
    ]
