"""Turns standing findings into alerts: one when an incident begins, one when it is over."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from devstats.health.model import Finding

# New items in an open incident, such as more dead letters, are told no more often than this.
QUIET_SECONDS = 1800


class Incident(BaseModel):
    kind: str
    first_seen: dict[str, int] = {}
    told: set[str] = set()
    alerted_at: float | None = None


@dataclass(frozen=True)
class Change:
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
            over = f"Over: {key}." if incidents[key].alerted_at is not None else None
            yield Change(key, incidents[key].kind, None, over)


def _follow(before: Incident, finding: Finding, now: float) -> Change:
    first_seen = {item: before.first_seen.get(item, int(now)) for item in finding.items}
    due = {item for item, seen in first_seen.items() if now - seen >= finding.grace_seconds}
    after = before.model_copy(update={"first_seen": first_seen})
    may_speak = before.alerted_at is None or now - before.alerted_at >= QUIET_SECONDS
    if not (may_speak and due - before.told):
        return Change(finding.key, finding.kind, after, None)
    after.told, after.alerted_at = due, now
    return Change(finding.key, finding.kind, after, f"{finding.problem} {finding.action}")
