"""Where a record's time goes in the loader: each stage is run on top of those before it."""

import time

from benchmarks import report
from benchmarks.rig import Rig
from benchmarks.throughput import HEADLINE_WORKLOADS
from benchmarks.workloads import WORKLOADS
from devstats.contracts.names import fold
from devstats.decoding import texts
from devstats.decoding.parser import Parser
from devstats.kafka.range_reader import RangeReader
from devstats.loader.batch import batches
from devstats.loader.binding import bind
from devstats.runs.plan import freeze

STAGES = ("Read from Kafka", "Parse", "Choose, validate and make the rows")


def _microseconds(name):
    rig = Rig(WORKLOADS[name])
    rig.clear()
    binding = bind(rig.servers, rig.workload.stream)
    parser = Parser({fold(path[0]) for c in binding.stream.fields for path in c.paths})
    [part] = freeze(binding)

    def cpu(pipeline):
        first = {0: part.checkpoint[0]}
        began = time.process_time()
        for _ in pipeline(RangeReader(rig.servers.kafka, "stages", part.topic, part.starts, first)):
            pass
        return (time.process_time() - began) / first[0] * 1e6

    pipelines = [
        lambda fetches: fetches,
        lambda fetches: (texts.read(fetch.records, parser) for fetch in fetches if fetch.records),
        lambda fetches: batches(fetches, binding.decoder(), max_rows=1),
    ]
    totals = [min(cpu(pipeline) for _ in range(3)) for pipeline in pipelines]
    return [f"{total - before:.1f}" for before, total in zip([0, *totals], totals, strict=False)]


def stages():
    rows = zip(STAGES, *map(_microseconds, HEADLINE_WORKLOADS), strict=True)
    report.table("Microseconds of CPU a record", ["Stage", *HEADLINE_WORKLOADS], list(rows))
