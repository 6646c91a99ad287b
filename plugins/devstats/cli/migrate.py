from typing import Annotated

import typer

from devstats.cli.options import Json


def migrate(
    print_only: Annotated[
        bool, typer.Option("--print", help="Print the SQL; run nothing.")
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="NAME", help="Replicate over this one-shard cluster.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Create or upgrade the schema."""
    from devstats.cli import output
    from devstats.cli.session import session
    from devstats.clickhouse.migrations import statements
    from devstats.environment import read_environment
    from devstats.migrate import migrate

    if print_only:
        scripts = statements(read_environment().database, cluster)
        if as_json:
            return output.say_json(scripts)
        return output.say("".join(f"{sql};\n\n" for script in scripts.values() for sql in script))
    with session() as servers:
        applied = migrate(servers, cluster)
    if as_json:
        return output.say_json({"applied": applied})
    return output.say(f"Applied {', '.join(applied)}." if applied else "The schema is up to date.")
