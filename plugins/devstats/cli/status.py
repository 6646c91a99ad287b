from typing import Annotated

import typer

from devstats.cli.options import Json


def status(as_json: Json = False) -> None:
    """Show rows, lag, the gate, the lease, dead letters and runs. Exit 1 if something is wrong."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.health.check import check
    from devstats.reports import health as reports
    from devstats.runtime.environment import read_environment

    with session() as servers:
        health = check(servers)
    if as_json:
        output.say_json(vars(health) | {"needs_attention": health.needs_attention})
    else:
        output.show([*reports.tables(health), *reports.summary(health)], spaced=True)
        if not read_environment().notifier:
            output.say("DEVSTATS_NOTIFIER is not set here: without it, alerts go only to the log.")
        for note in reports.notes(health):
            output.say(f"Note: {note.problem}\n  {note.action}")
        for finding in health.findings:
            if finding.needs_attention:
                output.say(f"\nAttention ({finding.kind}): {finding.problem}\n  {finding.action}")
        if not health.needs_attention:
            output.say("Nothing needs attention.")
    raise typer.Exit(int(health.needs_attention))


def ack(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="Such as records-lost.")],
    subject: Annotated[
        str | None, typer.Argument(metavar="[SUBJECT]", help="Such as a stream.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Close a finding that nothing else can, until it happens again."""
    from devstats.ack import acknowledge
    from devstats.cli import output
    from devstats.cli.session import session

    with session() as servers:
        closed = acknowledge(servers, kind, subject)
    output.result(closed, lambda findings: [f"Closed: {f.problem}" for f in findings], as_json)
