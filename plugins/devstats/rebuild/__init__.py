"""Replays a stream into a standby table, compares it with the table in use, and swaps the two."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import Mapping, parse, select
from devstats.contracts.mapping_edits import with_section_of
from devstats.errors import BadUsage, Fatal
from devstats.rebuild import standby, swapping
from devstats.rebuild.changes import Changes, compare
from devstats.rebuild.job import Job
from devstats.runs.run import open_run
from devstats.runs.steps import check_gate
from devstats.servers import Servers


@dataclass(frozen=True)
class _Options:
    mapping: Mapping | None
    swap: bool
    drop_unlogged: bool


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
    options = _Options(None if mapping is None else parse(mapping), swap, drop_unlogged)
    return _for_each(servers, streams, run_id, wait_seconds, partial(_rebuild, options))


def undo(
    servers: Servers, streams: Iterable[str], *, run_id: str | None = None, wait_seconds: float = 0
) -> list[Changes]:
    """Swaps each stream's former table back, with its mapping and with what arrived since."""
    return _for_each(servers, streams, run_id, wait_seconds, lambda job, _: _undo(job))


def _for_each(
    servers: Servers,
    streams: Iterable[str],
    run_id: str | None,
    wait_seconds: float,
    action: Callable[[Job, list[str]], Changes],
) -> list[Changes]:
    """`action` takes one stream's job, and the names of all."""
    if not (named := [streams] if isinstance(streams, str) else list(streams)):
        raise BadUsage("Name the streams to rebuild.")
    names = [stream.name for stream in select(named, servers.starting_up().mapping().streams)]
    results = []
    with open_run(servers, run_id, wait_seconds=wait_seconds, job="rebuild") as run:
        for name in names:
            with run.step(name) as entry:
                results.append(changes := action(Job(run, name), names))
                outcome = "confirmed" if changes.outcome == "swapped" else changes.outcome
                entry.update(outcome=outcome, from_log_start=True, warnings=changes.warnings)
        for job in (Job(run, name) for name in names):
            if job.state.together:
                job.save(together=[])
    return results


def _rebuild(options: _Options, job: Job, together: list[str]) -> Changes:
    if job.is_half_swapped:
        warnings = [*swapping.finish(job), "an interrupted swap was finished"]
        if not job.state.is_undo:
            return Changes(job.name, "swapped", warnings=warnings)
    in_force, wanted = job.servers.mapping(), options.mapping
    mapping = with_section_of(wanted, job.name, in_force) if wanted else in_force
    stream, former = mapping.named(job.name), in_force.named(job.name)
    # A second rebuild would drop the former table, which an undo needs.
    is_swapped_already = (job.state.phase, job.state.together, stream) == ("done", together, former)
    if options.swap and is_swapped_already:
        return Changes(job.name, "swapped", warnings=["an interrupted run had swapped it"])
    if stream.kind.waits_for_gate:
        check_gate(job.servers)
    warnings = standby.check_columns(job, stream, refuse=options.swap)
    if wanted and mapping != wanted:
        warnings.append("the file's other changes take `devstats migrate --mapping`")

    binding = standby.prepare(job, mapping, options.drop_unlogged)
    warnings += standby.fill(job, binding)
    if options.swap:
        job.save(carried_all=not options.drop_unlogged)
    changes = compare(job, binding, drop_unlogged=options.drop_unlogged, carry=options.swap)
    if not options.swap:
        return replace(changes, warnings=warnings)
    if not options.drop_unlogged:
        _check_not_doubled(changes, stream, former)
    job.save(together=together if len(together) > 1 else [])
    return replace(changes, outcome="swapped", warnings=warnings + swapping.run(job))


def _check_not_doubled(changes: Changes, stream: Stream, former: Stream) -> None:
    carried = changes.counts["carried"]
    if carried and not stream.id_column.reads_first_as(former.id_column):
        raise Fatal(
            f"The id now comes from another field, so {carried:,} rows under their former ids "
            "would stand beside the new rows. Nothing was swapped.\n"
            "Pass --drop-unlogged. That also drops rows whose records retention has removed."
        )


def _undo(job: Job) -> Changes:
    warnings = swapping.finish(job) if job.is_half_swapped else []
    if job.is_undone:
        return Changes(job.name, "undone", warnings=warnings)
    standby.reverse(job)
    return Changes(job.name, "undone", warnings=swapping.run(job))
