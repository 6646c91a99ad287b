"""Closes a finding that nothing else can, until it happens again."""

from devstats.clickhouse import acknowledgements
from devstats.errors import BadUsage
from devstats.health.check import check
from devstats.health.model import Finding
from devstats.servers import Servers


def acknowledge(servers: Servers, kind: str, subject: str | None = None) -> list[Finding]:
    """Returns the findings that it closed."""
    findings = check(servers).findings
    named = [f for f in findings if f.kind == kind and subject in (None, f.subject)]
    if not (closable := [finding for finding in named if finding.extent]):
        if named:
            raise BadUsage(
                f"That finding closes by itself once it is dealt with. {named[0].action}"
            )
        others = ", ".join(repr(finding.key) for finding in findings if finding.extent) or "none"
        raise BadUsage(f"There is no such finding now. Those that can be acknowledged: {others}.")
    for finding in closable:
        acknowledgements.record(servers.clickhouse, finding.key, finding.extent)
    return closable
