"""The bodies of `dimension_backfill`'s tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowSkipException

from devstats.airflow import metrics
from devstats.airflow.failed_runs import recorded_with_its_cause
from devstats.airflow.session import name_table, params, run_id, session
from devstats.backfill import choose_starts
from devstats.clickhouse import ledger
from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import parse, select_with_added
from devstats.contracts.start import Start
from devstats.errors import Fatal
from devstats.runs.plan import Plan
from devstats.runs.run import open_run
from devstats.runs.steps import Steps
from devstats.runtime.logs import correlated, log
from devstats.servers import Servers


def check_conf() -> list[str]:
    with recorded_with_its_cause(), _servers() as servers:
        return [stream.name for stream in _starts(servers.starting_up())]


def reset_offsets(dimension: str) -> dict[str, Any]:
    with _servers() as servers:
        starts = {stream.name: start for stream, start in _starts(servers).items()}
        with _steps(servers) as steps:
            # Prices are never among the conf's dimensions, and always resume.
            return steps.reset(dimension, starts.get(dimension, "committed")).to_json()


def replay(plan: dict[str, Any]) -> dict[str, Any]:
    frozen = Plan.from_json(plan)
    with _servers() as servers, _steps(servers) as steps:
        entry = steps.replay(frozen)
    metrics.report_duration(entry.dimension, entry.seconds)
    name_table(parse(frozen.mapping_text).named(frozen.dimension))
    return vars(entry.counts)


def is_caught_up(plan: dict[str, Any]) -> bool:
    with _servers() as servers, _steps(servers) as steps:
        return steps.confirm(Plan.from_json(plan))


def confirm(names: list[str]) -> dict[str, Any]:
    """Asks the ledger, so that tasks marked green by hand confirm nothing."""
    with _servers() as servers:
        entries = ledger.of_run(servers.clickhouse, run_id())
        if unproven := [n for n in names if n not in entries or entries[n].outcome != "confirmed"]:
            raise Fatal(f"The ledger does not confirm {', '.join(unproven)}. Clear their tasks.")
        log.info("Confirmed: %s", ", ".join(names))
    return {
        "correlation_id": _correlation_id(),
        "dimensions": names,
        "written": {name: entries[name].written for name in names},
    }


def pass_gate(names: list[str]) -> None:
    with _servers() as servers:
        has_all = len(names) >= len(servers.mapping().dimensions)
        if not (has_all if (wanted := params()["prices"]) is None else wanted):
            reason = "This run leaves prices alone."
        elif (gate := ledger.gate(servers.clickhouse)).is_open:
            return
        else:
            reason = str(gate)
        log.info("%s", reason)
    raise AirflowSkipException(reason)


def _starts(servers: Servers) -> dict[Stream, Start]:
    conf = params()
    chosen = select_with_added(conf["dimensions"], servers.mapping().dimensions)
    return choose_starts(servers, [stream.name for stream in chosen], conf["from_offset"])


def _correlation_id() -> str:
    return str(params()["correlation_id"] or get_current_context()["run_id"])


@contextmanager
def _servers() -> Iterator[Servers]:
    with correlated(_correlation_id()), session() as servers:
        yield servers


@contextmanager
def _steps(servers: Servers) -> Iterator[Steps]:
    with open_run(
        servers, run_id(), _correlation_id(), servers.settings.max_duration_seconds
    ) as run:
        yield Steps(run)
