"""The model as tables of plain text, which `status` and the page both show."""

from datetime import datetime

from devstats.health.model import Health, repair_conf
from devstats.text_table import TextTable

UNKNOWN = "unknown"
MAX_ROWS = 8


def summary(health: Health) -> list[str]:
    if health.gate is None:
        return ["The gate and the lease are unknown."]
    claim = health.lease
    held = f"held by run {claim.run_id} ({claim.holder})" if claim else "free"
    warnings = [f"Confirmed with a warning: {warning}." for warning in health.gate.warnings]
    return [str(health.gate), *warnings, f"The lease is {held}."]


def tables(health: Health) -> list[TextTable]:
    return [t for t in (make(health) for make in (_streams, _runs, _dead_letters, _gaps)) if t.rows]


def _streams(health: Health) -> TextTable:
    rows = [
        [
            state.name,
            _number(state.rows),
            UNKNOWN if state.rows is None else _time(state.newest),
            state.consumer,
            _number(state.lag),
            "-" if state.consumer == "off" else _number(state.late_seconds, " s"),
        ]
        for state in health.streams
    ]
    return TextTable("Streams", ["Stream", "Rows", "Newest (UTC)", "Consumer", "Lag", "Late"], rows)


def _runs(health: Health) -> TextTable:
    rows = []
    for run_id in list(dict.fromkeys(entry.run_id for entry in health.runs))[:5]:
        entries = [entry for entry in reversed(health.runs) if entry.run_id == run_id]
        outcomes = []
        for outcome in dict.fromkeys(entry.outcome for entry in entries):
            names = [entry.dimension for entry in entries if entry.outcome == outcome]
            outcomes.append(f"{', '.join(names) if len(names) < 3 else len(names)} {outcome}")
        written = _number(sum(entry.written for entry in entries))
        rows.append([run_id, _time(entries[-1].recorded_at), "; ".join(outcomes), written])
    return TextTable("Recent runs", ["Run", "Last step (UTC)", "Outcome", "Written"], rows)


def _dead_letters(health: Health) -> TextTable:
    rows = [[g.stream, _number(g.count), g.reason] for g in health.dead_letters[:MAX_ROWS]]
    return TextTable("Dead letters", ["Stream", "Open", "Reason"], rows)


def _gaps(health: Health) -> TextTable:
    rows = [[g.dimension, _number(g.count), repair_conf(g.dimension)] for g in health.gaps]
    return TextTable("Gaps", ["Dimension", "Missing", "Conf that repairs it"], rows)


def _number(value: float | None, unit: str = "") -> str:
    return UNKNOWN if value is None else f"{value:,.0f}{unit}"


def _time(value: datetime | None) -> str:
    return f"{value:%Y-%m-%d %H:%M:%S}" if value else "-"
