import typer

from devstats.cli.options import Json


def status(as_json: Json = False) -> None:
    """Show rows, lag, the gate, the lease, dead letters and runs. Exit 1 if something is wrong."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.environment import read_environment
    from devstats.health import tables
    from devstats.health.check import check

    with session() as servers:
        health = check(servers)
    if as_json:
        output.say_json(vars(health) | {"needs_attention": health.needs_attention})
    else:
        for table in tables.tables(health):
            output.say_table(table.columns, table.rows)
            output.say()
        output.say(" ".join(tables.summary(health)))
        if not read_environment().notifier:
            output.say("DEVSTATS_NOTIFIER is not set here: without it, alerts go only to the log.")
        for finding in health.findings:
            if finding.needs_attention:
                output.say(f"\nAttention ({finding.kind}): {finding.problem}\n  {finding.action}")
        if not health.needs_attention:
            output.say("Nothing needs attention.")
    raise typer.Exit(int(health.needs_attention))
