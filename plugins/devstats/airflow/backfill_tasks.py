"""The bodies of `dimension_backfill`'s tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowSkipException

from devstats.airflow import metrics
from devstats.airflow.session import params, run_id, session
from devstats.clickhouse import ledger
from devstats.contracts.start import Start, parse_start
from devstats.contracts.streams import DIMENSIONS, PRICES, Stream, named, select
from devstats.errors import Fatal
from devstats.logs import correlated, log
from devstats.plan import Plan, check_starts
from devstats.replay import Run, open_run
from devstats.servers import Servers


def check_conf() -> list[str]:
    starts = _starts()
    with _servers() as servers:
        check_starts(servers.starting_up(), starts)
    return [stream.name for stream in starts]


def reset_offsets(dimension: str) -> dict[str, Any]:
    stream = named(dimension)
    with _run() as run:
        plan = run.reset(stream, "committed" if stream is PRICES else _starts()[stream])
    return plan.model_dump(mode="json")


def replay(plan: dict[str, Any]) -> dict[str, Any]:
    with _run() as run:
        entry = run.replay(Plan.model_validate(plan))
    metrics.report_duration(entry.dimension, entry.seconds)
    return vars(entry.counts)


def is_caught_up(plan: dict[str, Any]) -> bool:
    with _run() as run:
        return run.confirm(Plan.model_validate(plan)) == 0


def confirm() -> dict[str, Any]:
    """Asks the ledger, so that tasks marked green by hand confirm nothing."""
    names = [stream.name for stream in _starts()]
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


def pass_gate() -> None:
    wanted = params()["prices"]
    with _servers() as servers:
        if not (len(_starts()) == len(DIMENSIONS) if wanted is None else wanted):
            reason = "This run leaves prices alone."
        elif (gate := ledger.gate(servers.clickhouse)).is_open:
            return
        else:
            reason = str(gate)
        log.info("%s", reason)
    raise AirflowSkipException(reason)


def _starts() -> dict[Stream, Start]:
    conf = params()
    return parse_start(conf["from_offset"], select(conf["dimensions"], DIMENSIONS))


def _correlation_id() -> str:
    return str(params()["correlation_id"] or get_current_context()["run_id"])


@contextmanager
def _servers() -> Iterator[Servers]:
    with correlated(_correlation_id()), session() as servers:
        yield servers


@contextmanager
def _run() -> Iterator[Run]:
    with _servers() as servers:
        wait = servers.settings.max_duration_seconds
        with open_run(servers, run_id(), _correlation_id(), wait) as run:
            yield run
