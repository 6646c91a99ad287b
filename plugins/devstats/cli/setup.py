"""The commands that come before the first load."""

from typing import Annotated

import typer

from devstats.cli.options import Json, MappingFile, Streams, text_of

NOTHING_TO_SUGGEST = "# The built-in mapping stays as it is."


def doctor(as_json: Json = False) -> None:
    """Check both servers, the topics, the grants and the schema. It changes nothing."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.doctor import doctor
    from devstats.reports.checks import of_doctor

    with session() as servers:
        results = doctor(servers)
    if as_json:
        output.say_json(results)
    else:
        output.show(of_doctor(results))
    raise typer.Exit(int(any(result.state == "failed" for result in results)))


def inspect(
    streams: Streams = None,
    mapping: MappingFile = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print a mapping for these records.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show how a sample of each topic is read. It needs no tables and writes nothing."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.inspect import inspect
    from devstats.reports.inspections import of_inspection

    with session() as servers:
        found = inspect(servers, streams, text_of(mapping))
    if as_json:
        output.say_json(found)
    elif suggest:
        print(found.suggestion.strip() or NOTHING_TO_SUGGEST)
        for name in found.missing_topics:
            output.note(f"There is no topic {name}.")
        for stream in (survey.stream for survey in found.surveys if not survey.records):
            output.note(f"{stream} has no records to go by.")
        for stream in found.unreadable:
            output.note(f"No record of {stream} gives a row. `devstats inspect {stream}` says why.")
    else:
        output.show(of_inspection(found), spaced=True)
    raise typer.Exit(int(bool(found.missing_topics or found.unreadable)))


def migrate(
    mapping: MappingFile = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Print a new database's SQL; run nothing.")
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="NAME", help="Replicate over this one-shard cluster.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Create or upgrade the schema, and apply a mapping."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.migrate import apply, statements
    from devstats.runtime.environment import read_environment

    if print_only:
        scripts = statements(read_environment().database, cluster, text_of(mapping) or "")
        if as_json:
            return output.say_json(scripts)
        return output.say("".join(f"{sql};\n\n" for script in scripts.values() for sql in script))
    with session() as servers:
        done = apply(servers, cluster, text_of(mapping))
    if as_json:
        return output.say_json(done)
    output.say(
        f"Applied {', '.join(done.applied)}." if done.applied else "The schema is up to date."
    )
    return output.show(f"To fill what is new, run `{command}`." for command in done.next_commands)


def mapping(
    built_in: Annotated[
        bool, typer.Option("--built-in", help="Print the built-in one instead.")
    ] = False,
) -> None:
    """Print the mapping file that is in force."""
    from devstats.cli.session import session
    from devstats.contracts.mapping import built_in_text

    if built_in:
        return print(built_in_text(), end="")
    with session() as servers:
        text = servers.starting_up().mapping().text
    return print(text or "# Nothing differs from `devstats mapping --built-in`.\n", end="")
