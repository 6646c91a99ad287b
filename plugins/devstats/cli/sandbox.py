from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from devstats.cli.options import Json
from devstats.errors import BadUsage, Fatal

if TYPE_CHECKING:
    from devstats.sandbox.home import Home

app = typer.Typer(help="Local Kafka, ClickHouse and Airflow, with samples.", no_args_is_help=True)


@app.command()
def up(
    airflow: Annotated[bool, typer.Option(help="Start Airflow too, if it is installed.")] = True,
    as_json: Json = False,
) -> None:
    """Start what is not running, create the schema and the topics, and print the addresses."""
    from importlib.util import find_spec

    from devstats.cli import output
    from devstats.runtime.environment import read_environment

    with _home() as home:
        from devstats.sandbox import lifecycle, processes, scheduler
    settings = read_environment()
    output.note(
        "The sandbox is up already. What runs keeps the settings that it was started with."
        if processes.find(home)
        else "Starting the sandbox. The first start downloads Kafka (43 MB)."
    )
    lifecycle.start_servers(home)
    lifecycle.prepare(home, settings)
    shown = {"kafka": home.addresses.kafka, "clickhouse": home.addresses.clickhouse}
    if airflow and find_spec("airflow"):
        lifecycle.start_airflow(home)
        shown |= {
            "airflow": home.addresses.airflow,
            "user": scheduler.USER,
            "password": home.addresses.password,
        }
    elif airflow:
        output.note("Airflow is not started: install devstats with its extra `airflow` for that.")
    if as_json:
        return output.say_json(shown)
    return output.say("\n".join(f"{name:<11}{value}" for name, value in shown.items()))


@app.command()
def down(
    wipe: Annotated[bool, typer.Option("--wipe", help="Delete its data too.")] = False,
) -> None:
    """Stop every process of the sandbox."""
    with _home() as home:
        from devstats.sandbox import lifecycle
    lifecycle.stop(home)
    if wipe:
        lifecycle.wipe(home)
    print("The sandbox is down.")


@app.command()
def seed(
    objects: Annotated[int, typer.Option(min=1, max=10**8, help="Property objects.")] = 5000,
    versions: Annotated[float, typer.Option(min=1, help="Versions an Id, on average.")] = 4,
    seed: Annotated[int, typer.Option(help="The same seed gives the same records.")] = 1,
    prices: Annotated[bool, typer.Option(help="Publish the price events too.")] = True,
    follow: Annotated[bool, typer.Option("--follow", help="Then go on changing prices.")] = False,
    rate: Annotated[float, typer.Option(min=0.01, help="Changes a second with --follow.")] = 20,
    as_json: Json = False,
) -> None:
    """Publish a sample catalogue to the sandbox's broker."""
    from devstats.cli import output
    from devstats.kafka.publisher import publish
    from devstats.runtime.environment import read_environment
    from devstats.runtime.shutdown import stop_on_signals
    from devstats.sandbox.catalogue import Catalogue
    from devstats.sandbox.traffic import Traffic

    with _home() as home:
        from devstats.sandbox import lifecycle, processes
    settings = read_environment()
    if not processes.find(home, "kafka"):
        raise BadUsage("The sandbox is not up. Run `devstats sandbox up`.")
    if settings.kafka_properties.get("bootstrap.servers") not in home.addresses.kafka_names | {
        None
    }:
        raise BadUsage(
            "Samples go only to the sandbox's broker, and the environment names another. "
            "Unset DEVSTATS_KAFKA_BOOTSTRAP_SERVERS."
        )
    kafka, catalogue = lifecycle.prepare(home, settings).kafka, Catalogue(objects, seed)
    traffic = Traffic(catalogue, settings)
    count = publish(kafka, traffic.everything(versions, prices))
    if follow:
        output.note(f"Changing {rate:g} prices a second. Ctrl-C stops.")
        with stop_on_signals() as stop:
            count += publish(kafka, traffic.steady(versions, rate, stop))
    example = catalogue.most_changed_object(versions)
    if as_json:
        return output.say_json({"published": count, "example_object": example})
    return output.say(f"Published {count:,} records. An object to look up: {example}")


@app.command()
def trigger() -> None:
    """Run dimension_backfill on the sandbox's scheduler, wait, and print its result."""
    from devstats.backfill import Report
    from devstats.cli import output
    from devstats.clickhouse import ledger
    from devstats.reports.loads import of_backfill
    from devstats.runtime.environment import read_environment

    with _home() as home:
        from devstats.sandbox import lifecycle, processes, rest
    if not processes.find(home, "airflow-api"):
        raise BadUsage("The sandbox's Airflow is not up. Run `devstats sandbox up`.")
    api = rest.AirflowApi(home.addresses)
    run = api.trigger("dimension_backfill", {})
    page = f"{home.addresses.airflow}/{run.replace('/dagRuns/', '/runs/')}"
    output.note(f"Waiting for {page}")
    state, run_id = api.wait(run), run.removeprefix("dags/").replace("/dagRuns/", "/")
    servers = lifecycle.servers(home, read_environment())
    entries = ledger.of_run(servers.clickhouse, run_id)
    listed = [entries[s.name] for s in servers.mapping().streams if s.name in entries]
    output.show(of_backfill(Report(run_id, run_id, listed)))
    if state != "success":
        raise Fatal(f"The run failed. Its logs are at {page}")


@contextmanager
def _home() -> Iterator[Home]:
    """The sandbox's folder, around the imports that need its extra."""
    from devstats.sandbox.home import Home

    try:
        yield Home.from_environment()
    except ModuleNotFoundError as error:
        raise BadUsage(
            f"The sandbox needs {error.name}. Install devstats with its extra `sandbox`."
        ) from None
