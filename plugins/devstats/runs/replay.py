"""Loads a range of the log: what a backfill and a rebuild both do."""

from collections.abc import Callable

from devstats.contracts import offsets
from devstats.contracts.counts import Counts, Progress
from devstats.contracts.offsets import Marks
from devstats.kafka.range_reader import RangeReader
from devstats.loader.binding import Binding
from devstats.loader.load import load
from devstats.runs import confirmation
from devstats.runs.plan import Range


def replay_range(
    binding: Binding, part: Range, starts: Marks, keep: Callable[[Marks, Counts], None]
) -> Marks:
    """Reads from `starts` to the checkpoint, or raises. `keep` records each stored window."""
    servers, marks = binding.servers, dict(starts)

    def report(counts: Counts) -> None:
        lag = offsets.lag(marks, part.checkpoint)
        servers.on_progress(Progress(binding.stream.name, counts, lag))

    def commit(reached: Marks, counts: Counts) -> None:
        keep(reached, counts)
        marks.update(reached)
        report(counts)

    report(Counts())
    reader = RangeReader(servers.kafka, binding.replay_group, part.topic, marks, part.checkpoint)
    load(binding, part.topic, reader, commit)
    confirmation.check_all_read(part, reader.unread)
    return marks
