from typing import TYPE_CHECKING, Annotated

import typer

from devstats.cli.options import Json
from devstats.errors import BadUsage

if TYPE_CHECKING:
    from devstats.clickhouse.dead_letters import Filter
    from devstats.servers import Servers

app = typer.Typer(help="List, replay or discard dead letters.", no_args_is_help=True)

Stream = Annotated[str | None, typer.Option(metavar="NAME", help="A dimension, or prices.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="The reason contains this.")]
Partition = Annotated[int | None, typer.Option(min=0, max=2**31 - 1, metavar="N")]
Offset = Annotated[int | None, typer.Option(min=0, max=2**63 - 1, metavar="N")]


@app.command("list")
def list_(
    stream: Stream = None,
    reason: Reason = None,
    partition: Partition = None,
    offset: Offset = None,
    each: Annotated[bool, typer.Option("--each", help="One by one, not by reason.")] = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="With --each.")] = 50,
    as_json: Json = False,
) -> None:
    """Show the open dead letters."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.clickhouse import dead_letters
    from devstats.reports import health as reports

    with session() as servers:
        selected = _filter(servers, stream, reason, partition, offset)
        database = servers.starting_up().clickhouse
        groups = dead_letters.by_reason(database, selected)
        letters = dead_letters.one_by_one(database, selected, limit) if each else []
    if as_json:
        return output.say_json(letters if each else groups)
    if not groups:
        return output.say("No open dead letters.")
    if not each:
        return output.show([reports.dead_letter_groups(groups)])
    output.show([reports.dead_letters(letters)])
    return output.say(f"{len(letters):,} of {sum(group.count for group in groups):,} shown.")


@app.command()
def replay(
    stream: Stream = None,
    reason: Reason = None,
    partition: Partition = None,
    offset: Offset = None,
    as_json: Json = False,
) -> None:
    """Load dead letters through today's decoder. Exit 1 if some still fail; those stay."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.dlq import replay_dead_letters

    with session() as servers:
        selected = _filter(servers, stream, reason, partition, offset)
        counts = replay_dead_letters(servers, selected)
    loaded = counts.read - counts.rejected
    if as_json:
        output.say_json({"loaded": loaded, "still_failing": counts.rejected})
    else:
        output.say(f"Loaded {loaded:,}; {counts.rejected:,} still fail and stay open.")
    raise typer.Exit(int(counts.rejected > 0))


@app.command()
def discard(
    stream: Stream = None,
    reason: Reason = None,
    partition: Partition = None,
    offset: Offset = None,
    everything: Annotated[bool, typer.Option("--all", help="Every open dead letter.")] = False,
    as_json: Json = False,
) -> None:
    """Accept the loss of dead letters. They stay in the table, closed for good."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.clickhouse import dead_letters

    with session() as servers:
        selected = _filter(servers, stream, reason, partition, offset)
        if not selected.values and not everything:
            raise BadUsage(
                "Say which to discard: --stream, --reason, --partition, --offset, or --all."
            )
        count = dead_letters.discard(servers.starting_up().clickhouse, selected)
    return output.say_json({"discarded": count}) if as_json else output.say(f"Discarded {count:,}.")


def _filter(
    servers: Servers,
    stream: str | None,
    reason: str | None,
    partition: int | None,
    offset: int | None,
) -> Filter:
    from devstats.clickhouse.dead_letters import Filter

    name = None if stream is None else servers.starting_up().mapping().named(stream).name
    return Filter(name, reason, partition, offset)
