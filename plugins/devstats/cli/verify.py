from typing import TYPE_CHECKING, Annotated

import typer

from devstats.cli.options import Json

if TYPE_CHECKING:
    from devstats.verify.verdict import Verdict


def verify(
    streams: Annotated[
        list[str] | None, typer.Argument(metavar="[DIMENSION|prices]...", help="Default: all.")
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Rewrite the wrong rows, then verify again.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Compare each topic with its table. Exit 1 if they differ."""
    from devstats import verify as library
    from devstats.cli import output
    from devstats.cli.progress import shown_progress
    from devstats.cli.session import session

    with shown_progress() as show, session(show) as servers:
        verdicts = library.repair(servers, streams) if repair else library.verify(servers, streams)
    if as_json:
        output.say_json([vars(verdict) | {"is_clean": verdict.is_clean} for verdict in verdicts])
    else:
        _say_verdicts(verdicts)
    raise typer.Exit(int(not all(verdict.is_clean for verdict in verdicts)))


def _say_verdicts(verdicts: "list[Verdict]") -> None:
    from devstats.cli import output
    from devstats.verify.verdict import FAULTS

    output.say_table(
        ["Stream", "Equal", *map(str.title, FAULTS)],
        [[v.stream, v.counts["equal"], *(v.counts[kind] for kind in FAULTS)] for v in verdicts],
    )
    for verdict in verdicts:
        remarks = {
            "rows rewritten": verdict.repaired,
            "rows from records after the frozen end": verdict.counts["later"],
            "rows that the log does not hold": verdict.counts["unlogged"],
            "ids with conflicting records, of which either may stand": verdict.counts["conflict"],
            "unreadable records (see `devstats dlq list`)": verdict.rejected,
        }
        lines = [f"{remark}: {count:,}" for remark, count in remarks.items() if count]
        lines += verdict.warnings + [f"could not read {part}" for part in verdict.unread]
        for found in verdict.examples:
            advice = f"\n  A repair cannot mend this. First run: {found.statement}"
            lines.append(f"{found}{advice if found.statement else ''}")
        for line in lines:
            output.say(f"{verdict.stream}: {line}")
    if all(verdict.is_clean for verdict in verdicts):
        output.say("The tables match the log.")
    else:
        output.say("The tables differ from the log. `devstats verify --repair` mends what it can.")
