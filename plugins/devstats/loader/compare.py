"""The log against the table, for verify, repair and the dry run. Writes to neither."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from devstats.clickhouse import comparison
from devstats.contracts.counts import Counts, Progress
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import lag
from devstats.kafka.range_reader import RangeReader
from devstats.loader.batch import batches
from devstats.loader.spill import Spill
from devstats.plan import Plan
from devstats.servers import Servers

ROWS_A_RUN = 64_000


@dataclass(frozen=True)
class Comparison:
    read: int
    rejects: Counter[str]
    unread: list[str]
    differences: Iterator[comparison.Differences]
    """The table is not read until this is."""


@contextmanager
def compare(servers: Servers, plan: Plan) -> Iterator[Comparison]:
    stream, marks = plan.stream, dict(plan.starts)
    group = servers.settings.replay_group(stream)
    reader = RangeReader(servers.kafka, group, plan.topic, marks, plan.checkpoint)
    decoder = Decoder(stream, servers.settings.message_id_header, comparison.payload_digest)
    read, rejects = 0, Counter[str]()
    with closing(Spill()) as spill:
        for batch in batches(reader, decoder, ROWS_A_RUN):
            spill.add(map(comparison.to_line, [*batch.rows.values(), *batch.ties.values()]))
            rejects.update(reject.reason for reject in batch.rejects)
            read += batch.counts.read
            marks |= batch.marks or {}
            left = lag(marks, plan.checkpoint)
            servers.on_progress(Progress(stream.name, Counts(read=batch.counts.read), left))
        differences = comparison.against_table(servers.clickhouse, stream, spill.sorted())
        yield Comparison(read, rejects, reader.unread, differences)
    servers.check_unchanged(stream, plan.topic, plan.origin)
