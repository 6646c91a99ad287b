"""Where a record's time goes in the loader: each stage is run on top of those before it."""

import time

from benchmarks import report
from benchmarks.rig import Rig
from benchmarks.workloads import WORKLOADS
from devstats.contracts import wire
from devstats.contracts.decoder import Decoder
from devstats.kafka.range_reader import RangeReader
from devstats.loader.batch import batches
from devstats.loader.writer import INSERTS_A_BATCH
from devstats.plan import make_plan

STAGES = ("Read from Kafka", "Parse and unwrap", "Validate, and make the rows")


def _microseconds(name):
    rig = Rig(WORKLOADS[name])
    plan = make_plan(rig.servers, rig.workload.stream)
    decoder, none = Decoder(plan.stream), frozenset()

    def each(step):
        return lambda fetches: (step(record) for fetch in fetches for record in fetch.records)

    def cpu(pipeline):
        first = {0: plan.checkpoint[0]}
        began = time.process_time()
        for _ in pipeline(RangeReader(rig.servers.kafka, "stages", plan.topic, plan.starts, first)):
            pass
        return (time.process_time() - began) / first[0] * 1e6

    pipelines = [
        each(lambda record: record.value()),
        each(lambda record: wire.unwrap(record.value(), none)),
        lambda fetches: batches(
            fetches, decoder, INSERTS_A_BATCH * rig.servers.settings.batch_size
        ),
    ]
    totals = [min(cpu(pipeline) for _ in range(3)) for pipeline in pipelines]
    return [f"{total - before:.1f}" for before, total in zip([0, *totals], totals, strict=False)]


def stages():
    names = ("catalogue", "history", "prices")
    rows = zip(STAGES, *map(_microseconds, names), strict=True)
    report.table("Microseconds of CPU a record", ["Stage", *names], list(rows))
