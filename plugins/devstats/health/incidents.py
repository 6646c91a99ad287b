"""Turns standing findings into alerts: one when an incident begins, one when it is over."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from devstats.health.model import Finding

# New items this soon after the last ones belong to the same incident.
QUIET_SECONDS = 600


class Incident(BaseModel):
    kind: str
    first_seen: dict[str, int] = {}
    told: set[str] = set()
    grew_at: float | None = None
    """None until it has been alerted."""


class Change(NamedTuple):
    key: str
    kind: str
    incident: Incident | None
    message: str | None


def review(
    incidents: Mapping[str, Incident], findings: list[Finding], now: float, *, is_complete: bool
) -> Iterator[Change]:
    for finding in findings:
        yield _follow(incidents.get(finding.key) or Incident(kind=finding.kind), finding, now)
    # What could not be checked is not known to be over.
    if is_complete:
        for key in sorted(incidents.keys() - {finding.key for finding in findings}):
            over = f"Over: {key}." if incidents[key].grew_at is not None else None
            yield Change(key, incidents[key].kind, None, over)


def _follow(before: Incident, finding: Finding, now: float) -> Change:
    first_seen = {item: before.first_seen.get(item, int(now)) for item in finding.items}
    due = {item for item, seen in first_seen.items() if now - seen >= finding.grace_seconds}
    grew = bool(due - before.told)
    is_news = grew and (before.grew_at is None or now - before.grew_at > QUIET_SECONDS)
    after = Incident(
        kind=finding.kind, first_seen=first_seen, told=due, grew_at=now if grew else before.grew_at
    )
    message = f"{finding.problem} {finding.action}" if is_news else None
    return Change(finding.key, finding.kind, after, message)
