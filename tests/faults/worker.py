"""The command line in a forked process: it starts in milliseconds, and can be killed for real."""

import multiprocessing
import os
import sys

from devstats import backfill, dlq, ingest  # noqa: F401  Loaded once, before the forks.
from devstats.cli import app, session  # noqa: F401
from devstats.clickhouse import schema
from devstats.kafka import range_reader
from devstats.loader import load, writer

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload([__name__])


def commit_before_the_insert():
    def load_wrongly(batches, writer, *, commit, **_):
        held = []
        for batch in batches:
            held.append(batch)
            if batch.marks is not None:
                commit(batch.marks, batch.counts)
                while held:
                    writer.store(held.pop())

    for module in sys.modules.copy().values():
        if (
            getattr(module, "__name__", "").startswith("devstats")
            and getattr(module, "load", 0) is real_load
        ):
            module.load = load_wrongly


def accept_any_engine():
    schema.engine_faults = lambda *_: []


real_load = load.load


def start(arguments, environment, log, mutation=None):
    process = forks.Process(target=_run, args=(arguments, environment, log, mutation), daemon=True)
    process.start()
    return process


def _run(arguments, environment, log, mutation):
    os.environ.update(environment)
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    # A window for each partition, in several batches, so that a fault has both around it.
    range_reader.WAVE_RECORDS, writer.INSERTS_A_BATCH = 0, 2
    if mutation:
        mutation()
    sys.argv = ["devstats", *arguments]
    app.main()
