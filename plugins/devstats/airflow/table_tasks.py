"""The bodies of the tasks of `dimension_verify` and `dimension_rebuild`."""

from typing import Any

import msgspec

from devstats import rebuild, verify
from devstats.airflow.alerts import alert
from devstats.airflow.failed_runs import recorded_with_its_cause
from devstats.airflow.session import name_table, params, run_id, session
from devstats.contracts.mapping import select, select_with_added
from devstats.errors import BadUsage, Fatal
from devstats.reports.blocks import Block, Table
from devstats.reports.rebuilds import of_rebuild
from devstats.reports.verdicts import of_verify
from devstats.runtime.logs import log


def verify_tables() -> None:
    with recorded_with_its_cause(), session() as servers:
        conf = params()
        names = [s.name for s in select_with_added(conf["dimensions"], servers.mapping().streams)]
        if conf["repair"]:
            verdicts = verify.repair(
                servers, names, run_id(), servers.settings.max_duration_seconds
            )
        else:
            verdicts = verify.verify(servers, names, run_id())
    _log(of_verify(verdicts))
    if repaired := [f"{v.repaired} in {v.stream}" for v in verdicts if v.repaired and v.is_clean]:
        alert(
            "tables-differ",
            f"Wrong rows were repaired: {', '.join(repaired)}. Find who changed them.",
        )
    if faulty := [f"{verdict}. {verdict.advice}" for verdict in verdicts if not verdict.is_clean]:
        raise Fatal("\n".join(faulty))


def streams_to_rebuild() -> list[str]:
    with recorded_with_its_cause(), session() as servers:
        conf = params()
        if conf["undo"] and (conf["drop_unlogged"] or not conf["swap"]):
            raise BadUsage("`undo` takes no other option.")
        return [stream.name for stream in select(conf["streams"], servers.mapping().streams)]


def rebuild_table(name: str) -> Any:
    conf = params()
    with session() as servers:
        under: dict[str, Any] = {
            "run_id": run_id(),
            "wait_seconds": servers.settings.max_duration_seconds,
        }
        if conf["undo"]:
            results = rebuild.undo(servers, [name], **under)
        else:
            results = rebuild.rebuild(
                servers, [name], swap=conf["swap"], drop_unlogged=conf["drop_unlogged"], **under
            )
        if conf["swap"]:
            name_table(servers.mapping().named(name))
    _log(of_rebuild(results))
    return msgspec.to_builtins(results[0])


def _log(blocks: list[Block]) -> None:
    for block in blocks:
        if isinstance(block, Table):
            for row in block.rows:
                log.info("%s", ", ".join(map(" ".join, zip(block.columns, row, strict=True))))
        else:
            log.info("%s", block)
