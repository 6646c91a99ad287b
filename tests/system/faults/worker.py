"""The command line in a forked process: it starts in milliseconds, and can be killed for real."""

import multiprocessing
import os
import sys

from devstats import backfill, dlq, rebuild  # noqa: F401  Loaded once, before the forks.
from devstats.cli import app, output, progress, session  # noqa: F401
from devstats.clickhouse import catalog
from devstats.contracts.counts import Counts
from devstats.ingest import consumer
from devstats.kafka import range_reader
from devstats.loader import window, writer
from devstats.loader.batch import batches
from devstats.reports import loads  # noqa: F401
from devstats.runs import replay

forks = multiprocessing.get_context("forkserver")
# Each fork imports the main module again, which must find its own imports done.
forks.set_forkserver_preload([__name__, "tests.support.site", "tests.support.proxy"])


def commit_before_the_insert():
    def load_wrongly(binding, topic, fetches, commit, linger=5, **_):
        storer, held = writer.Writer(binding, binding.source(topic)), []
        for batch in batches(fetches, binding.decoder(), storer.rows_a_batch, linger):
            held.append(batch)
            if batch.marks is not None:
                commit(batch.marks, Counts())
                while held:
                    storer.store(held.pop())

    replay.load = consumer.load = load_wrongly


def accept_any_engine():
    catalog.engine_faults = lambda *_: []


def never_revive():
    writer.Writer._revive = lambda *_: []


def start(arguments, environment, log, mutation=None):
    process = forks.Process(target=_run, args=(arguments, environment, log, mutation), daemon=True)
    process.start()
    return process


def _run(arguments, environment, log, mutation):
    os.environ.update(environment)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    # A window for each partition, in several batches, so that a fault has both around it.
    range_reader.RECORDS_READ_TOGETHER, writer.INSERTS_A_BATCH = 0, 2
    window.CHUNK_RECORDS = 10
    if mutation:
        mutation()
    sys.argv = ["devstats", *arguments]
    app.run()
