"""Replays a stream into a standby table, compares it with the table in use, and swaps the two."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from devstats.contracts.mapping import Mapping, parse, select
from devstats.contracts.mapping_edits import with_section_of
from devstats.errors import BadUsage
from devstats.rebuild import standby, swapping
from devstats.rebuild.changes import Changes, compare
from devstats.rebuild.job import Job
from devstats.runs.run import open_run
from devstats.runs.steps import check_gate
from devstats.servers import Servers


def rebuild(
    servers: Servers,
    streams: Iterable[str],
    mapping: str | None = None,
    *,
    swap: bool = True,
    drop_unlogged: bool = False,
    run_id: str | None = None,
    wait_seconds: float = 0,
) -> list[Changes]:
    """`mapping` is a mapping file's text. Only the named streams take their part of it."""
    wanted = None if mapping is None else parse(mapping)
    return _for_each(
        servers,
        streams,
        run_id,
        wait_seconds,
        lambda job: _rebuild(job, wanted, swap, drop_unlogged),
    )


def undo(
    servers: Servers, streams: Iterable[str], *, run_id: str | None = None, wait_seconds: float = 0
) -> list[Changes]:
    """Swaps each stream's former table back, with its mapping and with what arrived since."""
    return _for_each(servers, streams, run_id, wait_seconds, _undo)


def _for_each(
    servers: Servers,
    streams: Iterable[str],
    run_id: str | None,
    wait_seconds: float,
    action: Callable[[Job], Changes],
) -> list[Changes]:
    if not (names := [streams] if isinstance(streams, str) else list(streams)):
        raise BadUsage("Name the streams to rebuild.")
    chosen, results = select(names, servers.starting_up().mapping().streams), []
    with open_run(servers, run_id, wait_seconds=wait_seconds, job="rebuild") as run:
        for stream in chosen:
            with run.step(stream.name) as entry:
                results.append(changes := action(Job(run, stream.name)))
                outcome = "confirmed" if changes.outcome == "swapped" else changes.outcome
                entry.update(outcome=outcome, from_log_start=True, warnings=changes.warnings)
    return results


def _rebuild(job: Job, wanted: Mapping | None, then_swap: bool, drop_unlogged: bool) -> Changes:
    if job.is_half_swapped:
        warnings = swapping.finish(job)
        if not job.state.is_undo:
            return Changes(
                job.name, "swapped", warnings=[*warnings, "an interrupted swap was finished"]
            )
    in_force = job.servers.mapping()
    mapping = with_section_of(wanted, job.name, in_force) if wanted else in_force
    stream = mapping.named(job.name)
    if stream.kind.waits_for_gate:
        check_gate(job.servers)
    warnings = standby.check_columns(job, stream, refuse=then_swap)
    if wanted and mapping != wanted:
        warnings.append("the file's other changes take `devstats migrate --mapping`")

    binding = standby.prepare(job, mapping, drop_unlogged)
    warnings += standby.fill(job, binding)
    if then_swap:
        job.save(carried_all=not drop_unlogged)
    changes = compare(job, binding, drop_unlogged=drop_unlogged, carry=then_swap)
    if not then_swap:
        return replace(changes, warnings=warnings)
    return replace(changes, outcome="swapped", warnings=warnings + swapping.run(job))


def _undo(job: Job) -> Changes:
    warnings = swapping.finish(job) if job.is_half_swapped else []
    if job.is_undone:
        return Changes(job.name, "undone", warnings=warnings)
    standby.reverse(job)
    return Changes(job.name, "undone", warnings=swapping.run(job))
