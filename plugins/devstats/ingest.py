"""The live consumers."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import closing, suppress
from threading import Event

from devstats.clickhouse import ledger, troubles
from devstats.contracts import offsets
from devstats.contracts.counts import Counts, Progress
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch
from devstats.contracts.streams import PRICES, Stream
from devstats.errors import Blocked, LogChanged, Missing, RecordsLost, Stopped, Transient
from devstats.kafka.member import Member
from devstats.kafka.polling import POLL_RECORDS
from devstats.loader.batch import Batch, batches
from devstats.loader.load import load
from devstats.loader.writer import Writer
from devstats.logs import correlated_threads, log
from devstats.plan import group_marks, live_position
from devstats.retry import WITHOUT_END, Patience
from devstats.servers import Servers

LINGER_SECONDS = 0.3
IDLE_CHECK_SECONDS = 5
RESTART_SECONDS = 1


def consume(
    servers: Servers,
    streams: Sequence[Stream],
    *,
    until_caught_up: bool = False,
    ignore_gate: bool = False,
    seconds: float = WITHOUT_END,
) -> None:
    """Consumes for `seconds`, or until caught up. Raises `Stopped` once `stop` is set."""
    servers.reach()
    for stream in streams:
        servers.locate(stream)
    # A stop of their own, so that one consumer's failure ends the others but not the caller.
    patience = Patience(servers.patience.seconds if until_caught_up else WITHOUT_END, Event())
    deadline = time.monotonic() + seconds
    with correlated_threads(len(streams)) as threads:
        consumers = [LiveConsumer(servers.under(patience), s, until_caught_up) for s in streams]
        running = [threads.submit(consumer.run, ignore_gate) for consumer in consumers]
        try:
            while time.monotonic() < deadline:
                servers.patience.raise_if_stopped()
                done, pending = wait(running, 0.2, FIRST_EXCEPTION)
                for finished in done:
                    finished.result()
                if not pending:
                    break
        finally:
            patience.stop.set()


class LiveConsumer:
    def __init__(self, servers: Servers, stream: Stream, until_caught_up: bool) -> None:
        self._servers, self._stream = servers, stream
        self._until_caught_up = until_caught_up
        self._group = servers.settings.live_group(stream)
        self._decoder = Decoder(stream, servers.settings.message_id_header)
        self._checked_at = time.monotonic()
        self._loss: RecordsLost | None = None

    def run(self, ignore_gate: bool) -> None:
        with suppress(Stopped):
            if self._stream is PRICES and not ignore_gate:
                self._pass_gate()
            self._read_through_changes()
        if self._loss and self._until_caught_up:
            raise self._loss

    def _read_through_changes(self) -> None:
        told = None
        while True:
            try:
                return self._session()
            except (LogChanged, Missing, Transient) as error:
                if self._until_caught_up and not isinstance(error, LogChanged):
                    raise
                if isinstance(error, RecordsLost):
                    self._loss, database = error, self._servers.clickhouse
                    troubles.record(database, "records-lost", self._stream.name, str(error))
                if told != str(error):
                    told = str(error)
                    log.warning("%s starts again by itself after this: %s", self._group, error)
                self._servers.patience.sleep(RESTART_SECONDS)

    def _pass_gate(self) -> None:
        told = None
        while not (gate := ledger.gate(self._servers.clickhouse)).is_open:
            if self._until_caught_up:
                raise Blocked(f"{gate}\nRun `devstats backfill` first, or pass --ignore-gate.")
            if told != str(gate):
                told = str(gate)
                log.info("%s Waiting.", gate)
            self._servers.patience.sleep(2)

    def _session(self) -> None:
        """Reads for as long as the topic and the table stay the same ones."""
        servers, stream = self._servers, self._stream
        self._topic, self._origin = topic, origin = servers.locate(stream)
        member = Member(servers.kafka, self._group, topic, origin, self._starts)

        def commit(reached: Marks, counts: Counts) -> None:
            member.commit(reached)
            if counts.read:
                servers.on_progress(Progress(stream.name, counts))

        fetches = self._up_to_the_end(member) if self._until_caught_up else member
        with closing(member), Writer.of_topic(servers, stream, topic) as writer:
            load(
                batches(fetches, self._decoder, writer.rows_a_batch, LINGER_SECONDS),
                writer,
                check=self._check,
                commit=commit,
                keep_alive=member.keep_alive,
            )

    def _starts(self) -> Marks:
        """Asked at each assignment, when the topic may have more partitions than it had."""
        topic = self._servers.kafka.topic(self._topic.name)
        if topic.id != self._topic.id:
            raise LogChanged(f"Topic {topic.name} was recreated.")
        return live_position(self._servers, self._stream, topic, self._origin)[0]

    def _check(self, batch: Batch) -> None:
        if batch.marks or batch.rejects or time.monotonic() - self._checked_at > IDLE_CHECK_SECONDS:
            self._servers.check_unchanged(self._stream, self._topic, self._origin)
            self._checked_at = time.monotonic()

    def _up_to_the_end(self, fetches: Iterable[Fetch]) -> Iterator[Fetch]:
        """Ends when the group, whichever member reads, has committed past the end as it is now."""
        ends = {p: bounds.stable for p, bounds in self._servers.kafka.bounds(self._topic).items()}
        for fetch in fetches:
            yield fetch
            # With nothing to read, closing the window now saves waiting out its linger.
            if not fetch.records:
                yield Fetch([], closes_window=True)
            if len(fetch.records) < POLL_RECORDS:
                marks = group_marks(self._servers, self._group, self._topic, self._origin)
                if ends.keys() <= marks.keys() and offsets.lag(marks, ends) == 0:
                    return
