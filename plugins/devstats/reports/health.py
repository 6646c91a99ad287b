"""The system's health, for `status` and the page."""

from urllib.parse import urlencode

from devstats.clickhouse.dead_letters import Group, Letter
from devstats.clickhouse.ledger import WHOLE_RUN
from devstats.clickhouse.table_stats import MissingId
from devstats.health.model import Finding, Health
from devstats.reports.blocks import UNKNOWN, Link, Table, number, time

MAX_REASONS = 8
MAX_RUNS = 5
EXCERPT = 300


def summary(health: Health) -> list[str]:
    if health.gate is None:
        return ["The gate and the lease are unknown."]
    claim = health.lease
    held = f"held by run {claim.run_id} ({claim.holder})" if claim else "free"
    # An unfilled column is a finding of its own, which says whether it is still so.
    warnings = [w for w in health.gate.warnings if "no row has a value" not in w]
    return [
        f"{health.gate} The lease is {held}.",
        *(f"Confirmed with a warning: {w}." for w in warnings),
    ]


def notes(health: Health) -> list[Finding]:
    return [f for f in health.findings if f.kind == "unfilled-columns" and not f.needs_attention]


def tables(health: Health) -> list[Table]:
    letters = dead_letter_groups(health.dead_letters, MAX_REASONS)
    return [_streams(health), _runs(health), letters, _gaps(health)]


def fill_rates(health: Health) -> Table:
    rows = [
        [state.name, ", ".join(f"{name} {rate:.0%}" for name, rate in state.fill_rates.items())]
        for state in health.streams
        if state.fill_rates
    ]
    return Table("Columns", ["Stream", "Rows with a value"], rows)


def dead_letter_groups(groups: list[Group], limit: int | None = None) -> Table:
    rows: list[list[str]] = [
        [
            g.stream,
            number(g.count),
            Link(g.reason, f"dead-letters?{urlencode({'stream': g.stream, 'reason': g.reason})}"),
        ]
        for g in groups[:limit]
    ]
    if rest := groups[len(rows) :]:
        more = Link(f"{len(rest)} more reasons: see `devstats dlq list`", "dead-letters")
        rows.append(["-", number(sum(group.count for group in rest)), more])
    return Table("Dead letters", ["Stream", "Open", "Reason"], rows)


def dead_letters(letters: list[Letter]) -> Table:
    rows = [
        [
            one.stream,
            one.key or "-",
            str(one.partition),
            str(one.offset),
            one.reason,
            " ".join(one.value.split())[:EXCERPT],
        ]
        for one in letters
    ]
    return Table("Records", ["Stream", "Key", "Partition", "Offset", "Reason", "Excerpt"], rows)


def missing_ids(ids: list[MissingId]) -> Table:
    rows = [[one.id, ", ".join(one.referred_by), time(one.first_referred_at)] for one in ids]
    return Table("", ["Id", "Referred to by", "Since (UTC)"], rows)


def _streams(health: Health) -> Table:
    rows = [
        [
            state.name,
            number(state.rows),
            UNKNOWN if state.rows is None else time(state.newest),
            state.consumer,
            number(state.lag),
            "-" if state.consumer == "off" else number(state.late_seconds, " s"),
        ]
        for state in health.streams
    ]
    return Table("Streams", ["Stream", "Rows", "Newest (UTC)", "Consumer", "Lag", "Late"], rows)


def _runs(health: Health) -> Table:
    rows = []
    for run_id in list(dict.fromkeys(entry.run_id for entry in health.runs))[:MAX_RUNS]:
        entries = [entry for entry in reversed(health.runs) if entry.run_id == run_id]
        outcomes = []
        for outcome in dict.fromkeys(entry.outcome for entry in entries):
            names = [
                e.dimension for e in entries if e.outcome == outcome and e.dimension != WHOLE_RUN
            ]
            outcomes.append(
                f"{', '.join(names) if len(names) < 3 else len(names)} {outcome}".strip()
            )
        written = number(sum(entry.written for entry in entries))
        rows.append(
            [run_id, entries[0].job, time(entries[-1].recorded_at), "; ".join(outcomes), written]
        )
    return Table("Recent runs", ["Run", "Job", "Last step (UTC)", "Outcome", "Written"], rows)


def _gaps(health: Health) -> Table:
    rows: list[list[str]] = [
        [Link(gap.dimension, f"missing/{gap.dimension}"), number(gap.count), gap.ids[0]]
        for gap in health.gaps
    ]
    return Table("Gaps", ["Dimension", "Missing", "Such as"], rows)
